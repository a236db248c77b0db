// With per-thread default streams, one thread's kernel waits for another's. In one null stream that would never end.
// gpus: gfx906
// cc: -fgpu-default-stream=per-thread -DHIP_API_PER_THREAD_DEFAULT_STREAM
// prints: the threads met
#include <thread>
#include "check.h"

__global__ void wait_for(volatile int* flag) { while (!*flag) {} }
__global__ void raise(int* flag) { *flag = 1; }

int main() {
  int* flag;
  hipError_t other;
  OK(hipHostMalloc(&flag, 4));
  *flag = 0;
  wait_for<<<1, 1>>>(flag);
  EXPECT(hipStreamQuery(nullptr) == hipErrorNotReady && hipStreamQuery(hipStreamPerThread) == hipErrorNotReady);
  std::thread([&] { raise<<<1, 1>>>(flag), other = hipStreamSynchronize(nullptr); }).join();
  OK(other);
  OK(hipStreamSynchronize(nullptr));
  puts("the threads met");
}
