// A recursion that counts down by two never meets zero from an odd start, and runs out of stack.
// finding: stack-overflow
// prints: the host got an error
#include "check.h"

__device__ __attribute__((noinline)) unsigned descend(unsigned depth) {
  volatile unsigned kept = depth;
  if (depth == 0) return 1;
  unsigned below = descend(depth - 2);
  return (below ^ kept) * 3;
}

__global__ void start(unsigned* out, unsigned depth) { out[threadIdx.x] = descend(depth); }

int main() {
  unsigned* out;
  OK(hipMalloc(&out, 64 * sizeof(unsigned)));
  start<<<1, 64>>>(out, 8);
  OK(hipDeviceSynchronize());
  start<<<1, 64>>>(out, 9);
  EXPECT(hipDeviceSynchronize() != hipSuccess);
  puts("the host got an error");
}
