// `rukh run --profile=counters examples/transpose.hip` shows the bank conflicts that a tile of [32][33] would not have.
#include <hip/hip_runtime.h>

__global__ void transpose(float* out, const float* in, int n) {
  __shared__ float tile[32][32];
  int x = blockIdx.x * 32, y = blockIdx.y * 32;
  tile[threadIdx.y][threadIdx.x] = in[(y + threadIdx.y) * n + x + threadIdx.x];
  __syncthreads();
  out[(x + threadIdx.y) * n + y + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

int main() {
  float *in, *out;
  const int n = 1024;
  if (hipMallocManaged(&in, n * n * sizeof *in) || hipMallocManaged(&out, n * n * sizeof *out)) return 1;
  for (int i = 0; i < n * n; i++) in[i] = i;
  transpose<<<dim3(n / 32, n / 32), dim3(32, 32)>>>(out, in, n);
  if (hipDeviceSynchronize()) return 1;
  printf("the first row starts with %g, %g and %g\n", out[0], out[1], out[2]);
}
