// Memory that a stream with a callback has used is free again after hipFree (ROCm/hip issue 3384).
// rukh: --memory 64M
// prints: every round had room
#include "check.h"

int main() {
  const size_t bytes = 40 << 20;
  hipStream_t stream;
  int calls = 0;
  OK(hipStreamCreate(&stream));
  for (int round = 0; round < 4; round++) {
    void* block;
    OK(hipMalloc(&block, bytes));
    OK(hipMemsetAsync(block, round, bytes, stream));
    OK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void* n) { ++*static_cast<int*>(n); }, &calls, 0));
    OK(hipStreamSynchronize(stream));
    OK(hipFree(block));
  }
  EXPECT(calls == 4);
  puts("every round had room");
}
