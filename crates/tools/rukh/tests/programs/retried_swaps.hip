// Loops of compare-and-swap that mean one atomic, and some that only look like it. All sums are exact in any order.
// widths: 256 512
// prints: every loop has its effect
#include <algorithm>
#include <vector>
#include "check.h"

const int threads = 4 * 192, bins = 5;
struct Results {
  float sums[bins], tickets[threads], largest;
  double wide;
  unsigned once, winners, doubled;
};

__global__ void update(Results* out) {
  int t = blockIdx.x * blockDim.x + threadIdx.x;
  out->tickets[t] = t % 3 ? atomicAdd(&out->sums[t % bins], 2.0f) : -1;
  atomicAdd(&out->wide, double(t));

  unsigned* largest = (unsigned*)&out->largest;
  for (unsigned seen = *largest, guess = ~seen; guess != seen;)
    guess = seen, seen = atomicCAS(largest, guess, __float_as_uint(fmaxf(__uint_as_float(guess), t * 7 % 500)));

  // This one gives up after two rounds, and the next stores what is no single operation on the old value.
  unsigned guess = 0;
  for (int round = 0; round < 2 + (t < 0); round++) {
    unsigned seen = atomicCAS(&out->once, guess, guess + 1);
    if (seen == guess) {
      atomicAdd(&out->winners, 1);
      break;
    }
    guess = seen;
  }
  for (unsigned seen = 0, guess = 1; guess != seen;) guess = seen, seen = atomicCAS(&out->doubled, guess, 3 * guess + 1);
}

int main() {
  Results* out;
  OK(hipHostMalloc(&out, sizeof *out));
  *out = {};
  update<<<4, 192>>>(out);
  OK(hipDeviceSynchronize());
  for (int bin = 0; bin < bins; bin++) {
    std::vector<float> tickets;
    for (int t = bin; t < threads; t += bins)
      if (t % 3) tickets.push_back(out->tickets[t]);
      else EXPECT(out->tickets[t] == -1);
    std::sort(tickets.begin(), tickets.end());
    for (size_t at = 0; at < tickets.size(); at++) EXPECT(tickets[at] == 2 * at);
    EXPECT(out->sums[bin] == 2 * tickets.size());
  }
  unsigned doubled = 0;
  for (int t = 0; t < threads; t++) doubled = 3 * doubled + 1;
  EXPECT(out->wide == threads * (threads - 1) / 2 && out->largest == 499 && out->doubled == doubled);
  EXPECT(out->once == out->winners && out->once < threads / 4);
  puts("every loop has its effect");
}
