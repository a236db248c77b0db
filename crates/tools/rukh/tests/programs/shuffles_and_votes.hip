// Shuffles and votes, with all lanes active and under divergence, hold for waves of 32 and of 64.
// also: gfx1100 gfx1201
// prints: lanes agree
#include "check.h"

struct Seen { unsigned long long thirds, odd_only; double mirrored; int wave, sum, prefix, down, quad, votes; };

__global__ void cross_lanes(Seen* out) {
  const int t = threadIdx.x, lane = t % warpSize;
  Seen seen = {};
  seen.wave = warpSize;
  seen.sum = seen.prefix = t;
  for (int step = 1; step < warpSize; step *= 2) {
    seen.sum += __shfl_xor(seen.sum, step);
    int below = __shfl_up(seen.prefix, step);
    if (lane >= step) seen.prefix += below;
  }
  seen.down = __shfl_down(t, 5);
  seen.quad = __shfl(t, 2, 4);
  seen.mirrored = __shfl(t + 0.1, warpSize - 1 - lane);
  seen.thirds = __ballot(t % 3 == 0);
  seen.votes = !!__any(t == 70) + 2 * !!__all(t != 200);
  if (t % 2) seen.odd_only = __ballot(t % 5 != 0);
  out[t] = seen;
}

int main() {
  hipDeviceProp_t device;
  Seen seen[256], *out;
  OK(hipGetDeviceProperties(&device, 0));
  OK(hipMalloc(&out, sizeof seen));
  cross_lanes<<<1, 256>>>(out);
  OK(hipMemcpy(seen, out, sizeof seen, hipMemcpyDeviceToHost));
  const int wave = device.warpSize;
  for (int t = 0; t < 256; t++) {
    const int lane = t % wave, first = t - lane;
    int sum = 0, prefix = 0;
    unsigned long long thirds = 0, odd_only = 0;
    for (int other = first; other < first + wave; other++) {
      sum += other;
      if (other <= t) prefix += other;
      if (other % 3 == 0) thirds |= 1ull << (other - first);
      if (t % 2 && other % 2 && other % 5) odd_only |= 1ull << (other - first);
    }
    EXPECT(seen[t].wave == wave && seen[t].sum == sum && seen[t].prefix == prefix);
    EXPECT(seen[t].down == (lane + 5 < wave ? t + 5 : t) && seen[t].quad == t / 4 * 4 + 2);
    EXPECT(seen[t].mirrored == first + wave - 1 - lane + 0.1);
    EXPECT(seen[t].thirds == thirds && seen[t].odd_only == odd_only);
    EXPECT(seen[t].votes == (t / wave == 70 / wave) + 2 * (t / wave != 200 / wave));
  }
  puts("lanes agree");
}
