// HIP forbids its calls in a callback. They work here where they can, and fail where they would wait for ever.
// gpus: gfx803
// prints: asked to wait for work that comes after the callback
// prints: nothing hung
#include <atomic>
#include "check.h"

int *value, seen;
hipError_t results[3];
std::atomic<int> stage;

int main() {
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  OK(hipMalloc(&value, 4));
  OK(hipMemsetD32Async(value, 7, 1, stream));
  OK(hipStreamAddCallback(stream, [](hipStream_t own, hipError_t, void*) {
    results[0] = hipStreamSynchronize(own);
    results[1] = hipMemcpy(&seen, value, 4, hipMemcpyDeviceToHost);
    for (stage = 1; stage != 2;) {}
    results[2] = hipDeviceSynchronize();
  }, nullptr, 0));
  while (stage != 1) {}
  // More than a stream holds before it holds the program back.
  for (int at = 0; at < 10000; at++) OK(hipMemsetAsync(value, 0, 4, nullptr));
  stage = 2;
  OK(hipDeviceSynchronize());
  EXPECT(!results[0] && !results[1] && seen == 7 && results[2] == hipErrorIllegalState);
  puts("nothing hung");
}
