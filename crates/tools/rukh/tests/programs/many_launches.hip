// 100,000 tiny launches are queued without a wait; each runs once, in order, with its own arguments.
// prints: every launch ran in order
#include "check.h"

__host__ __device__ unsigned long long fold(unsigned long long state, unsigned number) {
  return (state ^ number) * 0x9e3779b97f4a7c15 + 1;
}

__global__ void step(unsigned long long* state, unsigned number) { *state = fold(*state, number); }

int main() {
  unsigned long long *state, expected = 0, seen;
  OK(hipMalloc(&state, sizeof seen));
  OK(hipMemset(state, 0, sizeof seen));
  for (unsigned number = 0; number < 100000; number++) {
    step<<<1, 1>>>(state, number);
    expected = fold(expected, number);
  }
  OK(hipGetLastError());
  OK(hipMemcpy(&seen, state, sizeof seen, hipMemcpyDeviceToHost));
  EXPECT(seen == expected);
  puts("every launch ran in order");
}
