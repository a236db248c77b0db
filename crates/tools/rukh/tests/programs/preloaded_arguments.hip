// gfx942 can find a kernel's first arguments in registers.
// gpus: gfx942
// cc: -mllvm -amdgpu-kernarg-preload-count=3
// prints: the arguments came
#include "check.h"

__global__ void combine(long* out, int small, long large, int last) { *out = small * large + last; }

int main() {
  long* out;
  OK(hipHostMalloc(&out, 8));
  combine<<<1, 1>>>(out, 3, 1l << 40, 7);
  OK(hipDeviceSynchronize());
  EXPECT(*out == (3l << 40) + 7);
  puts("the arguments came");
}
