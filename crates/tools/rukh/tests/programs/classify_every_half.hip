// isfinite, isinf and isnan are right for all 65536 halves.
// gpus: gfx803 gfx900
// prints: every half is classified
#include "check.h"
#include <vector>

enum { is_finite = 1, is_infinite = 2, is_nan = 4 };

__device__ int classify(_Float16 x) {
  return (__builtin_isfinite(x) ? is_finite : 0) | (__builtin_isinf(x) ? is_infinite : 0) | (__builtin_isnan(x) ? is_nan : 0);
}

__global__ void as_half(unsigned char* classes, const _Float16* halves) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  classes[i] = classify(halves[i]);
}

__global__ void as_float(unsigned char* classes, const _Float16* halves) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  float x = halves[i];
  classes[i] = (isfinite(x) ? is_finite : 0) | (isinf(x) ? is_infinite : 0) | (isnan(x) ? is_nan : 0);
}

int main() {
  const unsigned n = 65536;
  std::vector<unsigned short> bits(n);
  std::vector<unsigned char> seen(2 * n);
  for (unsigned i = 0; i < n; i++) bits[i] = i;
  _Float16* halves;
  unsigned char* classes;
  OK(hipMalloc(&halves, 2 * n));
  OK(hipMalloc(&classes, 2 * n));
  OK(hipMemcpy(halves, bits.data(), 2 * n, hipMemcpyHostToDevice));
  as_half<<<n / 256, 256>>>(classes, halves);
  as_float<<<n / 256, 256>>>(classes + n, halves);
  OK(hipMemcpy(seen.data(), classes, 2 * n, hipMemcpyDeviceToHost));
  for (unsigned i = 0; i < 2 * n; i++) {
    unsigned magnitude = i & 0x7fff;
    int expected = magnitude < 0x7c00 ? is_finite : magnitude == 0x7c00 ? is_infinite : is_nan;
    if (seen[i] != expected) return printf("half %04x in kernel %u: class %d\n", i % n, i / n, seen[i]), 1;
  }
  puts("every half is classified");
}
