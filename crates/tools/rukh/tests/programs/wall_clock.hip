// The real-time clock, at its stated rate, shows the host's time since it was started.
// gpus: gfx803
#include "check.h"
#include <ctime>

__global__ void stamp(unsigned long long* ticks) { *ticks = __builtin_amdgcn_s_memrealtime(); }

static double milliseconds_since_boot() {
  timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

int main() {
  const auto wall_clock_rate = hipDeviceAttribute_t(10017);  // HIP 5.2's header has no name for it.
  int khz;
  unsigned long long* ticks;
  OK(hipDeviceGetAttribute(&khz, wall_clock_rate, 0));
  OK(hipHostMalloc(&ticks, sizeof *ticks));
  const double before = milliseconds_since_boot();
  stamp<<<1, 1>>>(ticks);
  OK(hipDeviceSynchronize());
  EXPECT(before <= double(*ticks) / khz && double(*ticks) / khz <= milliseconds_since_boot());
}
