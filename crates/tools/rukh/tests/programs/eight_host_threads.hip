// Eight host threads make their first HIP call together, then allocate, launch and free without pause.
// prints: all threads are right
#include <atomic>
#include <thread>
#include <vector>
#include "check.h"

__global__ void add(int* values, int n, int amount) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] += amount + i;
}

int work(int id) {
  hipStream_t stream = nullptr;  // Even threads share the null stream.
  if (id % 2) OK(hipStreamCreateWithFlags(&stream, id % 4 == 1 ? hipStreamDefault : hipStreamNonBlocking));
  for (int round = 0; round < 150; round++) {
    const int n = 1 + (id * 131 + round * 37) % 700;
    std::vector<int> host(n, id);
    int* values;
    OK(hipMalloc(&values, n * sizeof(int)));
    OK(hipMemcpyAsync(values, host.data(), n * sizeof(int), hipMemcpyHostToDevice, stream));
    add<<<(n + 127) / 128, 128, 0, stream>>>(values, n, round);
    OK(hipGetLastError());
    OK(hipMemcpyAsync(host.data(), values, n * sizeof(int), hipMemcpyDeviceToHost, stream));
    OK(hipStreamSynchronize(stream));
    OK(hipFree(values));
    for (int i = 0; i < n; i++) EXPECT(host[i] == id + round + i);
    if (id == 0) {  // The last error belongs to one thread; the others must never see this one.
      EXPECT(hipSetDevice(-1) == hipErrorInvalidDevice);
      EXPECT(hipGetLastError() == hipErrorInvalidDevice);
    }
  }
  if (stream) OK(hipStreamDestroy(stream));
  return 0;
}

int main() {
  std::atomic<int> ready{0}, failures{0};
  std::vector<std::thread> threads;
  for (int id = 0; id < 8; id++)
    threads.emplace_back([&, id] {
      for (ready++; ready < 8;) std::this_thread::yield();
      failures += work(id);
    });
  for (std::thread& thread : threads) thread.join();
  EXPECT(failures == 0);
  puts("all threads are right");
}
