// A store through a null pointer becomes an error code, and a reset brings the device back.
// prints: the device works again
#include "check.h"

__global__ void fill(int* out, int value) {
  out[threadIdx.x] = value;  // finding: out-of-bounds
}

int main() {
  fill<<<1, 64>>>(nullptr, 1);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
  OK(hipDeviceReset());

  int *out, seen[64];
  OK(hipMalloc(&out, sizeof seen));
  fill<<<1, 64>>>(out, 7);
  OK(hipMemcpy(seen, out, sizeof seen, hipMemcpyDeviceToHost));
  for (int value : seen) EXPECT(value == 7);
  OK(hipFree(out));
  puts("the device works again");
}
