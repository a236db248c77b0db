// A child can use a device whether or not its parent has, unless that was at work. Then it gets an error, and exits.
// gpus: gfx900
// prints: forked while its parent's devices were at work
// prints: every child did as it should
#include <sys/wait.h>
#include <unistd.h>
#include <atomic>
#include <thread>
#include "check.h"

__global__ void add(int* value, int amount) { *value += amount; }
__global__ void subtract(int* value, int amount) { *value -= amount; }
__global__ void wait_for(volatile int* flag) { while (!*flag) {} }

template <class Body> bool in_child(Body body) {
  int status;
  if (pid_t child = fork()) return waitpid(child, &status, 0) == child && status == 0;
  exit(body() ? 0 : 1);
}

int main() {
  int *value, *flag, seen;
  auto read = [&] { return hipMemcpy(&seen, value, 4, hipMemcpyDeviceToHost) ? -1 : seen; };
  auto start = [&] { return !hipMalloc(&value, 4) && !hipMemset(value, 0, 4) && (add<<<1, 1>>>(value, 5), read() == 5); };
  EXPECT(in_child(start) && start());
  EXPECT(in_child([&] { return subtract<<<1, 1>>>(value, 2), read() == 3 && in_child(start); }) && read() == 5);

  // Another thread is in and out of calls all the while. Whatever the child finds, it must not hang.
  std::atomic<bool> is_over{false};
  std::thread busy([&] { for (void* block; !is_over;) hipMalloc(&block, 64), add<<<1, 1>>>((int*)block, 1), hipFree(block); });
  bool all_ended = true;
  for (int round = 0; round < 20; round++) all_ended &= in_child([&] { return start() || hipDeviceSynchronize() == hipErrorNotInitialized; });
  is_over = true;
  busy.join();
  EXPECT(all_ended);

  OK(hipHostMalloc(&flag, 4));
  *flag = 0;
  wait_for<<<1, 1>>>(flag);
  EXPECT(in_child([] { return hipDeviceSynchronize() == hipErrorNotInitialized; }));
  *flag = 1;
  EXPECT(read() == 5);
  puts("every child did as it should");
}
