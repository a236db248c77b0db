// A chain of streams that each wait for the one before. Eight times as many should take eight times as long.
#include "compare.h"
#include <unistd.h>
#include <atomic>
#include <vector>

std::atomic<bool> is_open;

void wait_until_open(hipStream_t, hipError_t, void*) {
  while (!is_open) usleep(1000);
}

double seconds_for(int count) {
  double start = cpu_seconds();
  std::vector<hipStream_t> streams(count);
  hipEvent_t event;
  int failures = hipEventCreate(&event);
  is_open = false;
  for (auto& stream : streams) failures |= hipStreamCreateWithFlags(&stream, hipStreamNonBlocking);
  failures |= hipStreamAddCallback(streams[0], wait_until_open, nullptr, 0);
  failures |= hipEventRecord(event, streams[0]);
  for (auto stream : streams) {
    failures |= hipStreamWaitEvent(stream, event, 0);
    failures |= hipEventRecord(event, stream);
  }
  is_open = true;
  failures |= hipDeviceSynchronize();
  for (auto stream : streams) failures |= hipStreamDestroy(stream);
  require(!failures, "a call");
  return cpu_seconds() - start;
}

int main() {
  double few = seconds_for(4000);
  double many = seconds_for(32000);
  printf("4,000 streams %.3f s, 32,000 streams %.3f s, %.1f times as long\n", few, many, many / few);
}
