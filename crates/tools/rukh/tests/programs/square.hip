// The first program anyone runs: 7.63 MB in, squared on the device, checked on the host.
// gpus: gfx803 gfx902 gfx1031
// prints: squares are right
#include "check.h"
#include <vector>

template <class T> __global__ void square(T* out, const T* in, size_t n) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) out[i] = in[i] * in[i];
}

int main() {
  const size_t n = 1000000, bytes = n * sizeof(float);
  std::vector<float> in(n), out(n);
  for (size_t i = 0; i < n; i++) in[i] = 1.618f + i;
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 0));
  if (device.memoryClockRate <= 0 || device.memoryBusWidth <= 0) return puts("no memory bandwidth"), 1;
  float *in_d, *out_d;
  OK(hipMalloc(&in_d, bytes));
  OK(hipMalloc(&out_d, bytes));
  OK(hipMemcpy(in_d, in.data(), bytes, hipMemcpyHostToDevice));
  hipLaunchKernelGGL(square<float>, dim3(512), dim3(256), 0, 0, out_d, in_d, n);
  OK(hipMemcpy(out.data(), out_d, bytes, hipMemcpyDeviceToHost));
  for (size_t i = 0; i < n; i++) if (out[i] != in[i] * in[i]) return printf("wrong at %zu\n", i), 1;
  printf("%s: squares are right\n", device.name);
}
