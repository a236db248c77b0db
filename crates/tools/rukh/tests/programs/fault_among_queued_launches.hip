// The launches before a faulty one have their effect, and those that were queued behind it have none.
// prints: the rest were dropped
#include "check.h"

__global__ void count(int* counter, int* other) {
  *other = 0;  // finding: out-of-bounds
  *counter += 1;
}

int main() {
  int* counters;
  OK(hipHostMalloc(&counters, 4 * sizeof(int)));
  counters[0] = counters[1] = 0;
  count<<<1, 1>>>(counters + 2, counters + 3);
  OK(hipDeviceSynchronize());
  for (int launch = 0; launch < 10; launch++) count<<<1, 1>>>(counters, counters + 3);
  count<<<1, 1>>>(counters + 2, nullptr);
  for (int launch = 0; launch < 10; launch++) count<<<1, 1>>>(counters + 1, counters + 3);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
  EXPECT(counters[0] == 10 && counters[1] == 0);
  puts("the rest were dropped");
}
