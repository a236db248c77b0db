// At -O0 the JIT takes a kernel's callees into it. A fault in one still names its line, and the calls that led there.
// cc: -O0
// also: gfx1100
// prints: fault_in_unoptimised_callee.hip:12
// prints: fault_in_unoptimised_callee.hip:17
#include "check.h"

__device__ void put(int* at, int value) {
  *at = value;  // finding: out-of-bounds
}

__device__ void put_twice(int* at, int value) { put(at, 2 * value); }

__global__ void fill(int* good, int* bad) {
  put_twice(good + threadIdx.x, 1);
  if (threadIdx.x == 5)
    put_twice(bad, 2);
}

int main() {
  int* good;
  OK(hipMalloc(&good, 64 * 4));
  fill<<<1, 64>>>(good, nullptr);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
}
