// A program that flushes denormals and rounds upwards itself does not make its kernels do so.
// gpus: gfx1030
// prints: the kernel kept its own modes
#include <xmmintrin.h>
#include "check.h"

__global__ void compute(float* x) { x[0] *= x[1], x[2] += x[3]; }

int main() {
  unsigned bits[4] = {0x400000, 0x3f000000, 0x3f800000, 0x30000000};
  float* x;
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_ROUND_UP | 0x40);
  OK(hipMalloc(&x, sizeof bits));
  OK(hipMemcpy(x, bits, sizeof bits, hipMemcpyHostToDevice));
  compute<<<1, 1>>>(x);
  OK(hipMemcpy(bits, x, sizeof bits, hipMemcpyDeviceToHost));
  EXPECT(bits[0] == 0x200000 && bits[2] == 0x3f800000);
  puts("the kernel kept its own modes");
}
