// A device assert fails in one thread: its message is printed and the host gets an error, not a signal.
// prints: Device-side assertion `value < limit' failed.
// prints: the host got an error
#include <cassert>
#include "check.h"

__global__ void check_range(int limit) {
  int value = blockIdx.x * blockDim.x + threadIdx.x;
  assert(value < limit);  // finding: trap
}

int main() {
  check_range<<<2, 128>>>(256);
  OK(hipDeviceSynchronize());
  check_range<<<2, 128>>>(255);
  EXPECT(hipDeviceSynchronize() != hipSuccess);
  puts("the host got an error");
}
