// Launches are asynchronous: events and streams are not ready while a kernel waits for a flag from the host.
// prints: events follow the kernel
#include "check.h"

__global__ void wait_then_answer(int* gate, int* answer) {
  while (__atomic_load_n(gate, __ATOMIC_ACQUIRE) == 0) {}
  *answer = 42;
}

int main() {
  int* host;
  OK(hipHostMalloc(&host, 2 * sizeof(int), hipHostMallocCoherent));
  host[0] = host[1] = 0;
  hipStream_t stream;
  hipEvent_t before, after;
  OK(hipStreamCreate(&stream));
  OK(hipEventCreate(&before));
  OK(hipEventCreate(&after));
  OK(hipEventQuery(after));  // An event that was never recorded counts as complete.

  float ms = -1;
  OK(hipEventRecord(before, stream));
  wait_then_answer<<<1, 1, 0, stream>>>(&host[0], &host[1]);
  OK(hipEventRecord(after, stream));
  for (int i = 0; i < 100; i++) {
    EXPECT(hipEventQuery(after) == hipErrorNotReady);
    EXPECT(hipStreamQuery(stream) == hipErrorNotReady);
  }
  EXPECT(hipEventElapsedTime(&ms, before, after) == hipErrorNotReady);

  __atomic_store_n(&host[0], 1, __ATOMIC_RELEASE);
  hipError_t state;
  while ((state = hipEventQuery(after)) == hipErrorNotReady) {}  // Polling alone must get there.
  OK(state);
  OK(hipStreamSynchronize(stream));
  EXPECT(host[1] == 42);
  OK(hipStreamQuery(stream));
  OK(hipEventElapsedTime(&ms, before, after));
  EXPECT(ms >= 0);
  puts("events follow the kernel");
}
