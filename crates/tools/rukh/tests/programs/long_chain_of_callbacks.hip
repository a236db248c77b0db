// A long queue of callbacks takes no stack to run or to release (ROCm/legacy-rocm-build issue 4751).
// prints: all were called
#include "check.h"

int main() {
  hipStream_t stream;
  int calls = 0;
  OK(hipStreamCreate(&stream));
  for (int i = 0; i < 200000; i++)
    OK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void* n) { ++*static_cast<int*>(n); }, &calls, 0));
  OK(hipStreamSynchronize(stream));
  OK(hipStreamDestroy(stream));
  EXPECT(calls == 200000);
  puts("all were called");
}
