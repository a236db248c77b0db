// A kernel reads a buffer that was valid for its first launch and is freed before its second.
// prints: the stale read was refused
#include "check.h"

__global__ void copy(int* out, const int* in) {
  int value = in[threadIdx.x];  // finding: use-after-free
  out[threadIdx.x] = value;
}

int main() {
  const size_t bytes = 4 << 20;
  int *in, *out;
  OK(hipMalloc(&in, bytes));
  OK(hipMalloc(&out, bytes));
  OK(hipMemset(in, 1, bytes));
  copy<<<1, 256>>>(out, in);
  OK(hipDeviceSynchronize());
  OK(hipFree(in));
  copy<<<1, 256>>>(out, in);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
  puts("the stale read was refused");
}
