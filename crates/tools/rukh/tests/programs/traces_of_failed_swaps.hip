// Loops of compare-and-swap that add, and also keep something of the attempts that failed. Each thread has its own
// word.
// gpus: gfx90a gfx1030
// also: gfx1201
// prints: failed attempts left their traces
#include "check.h"

const unsigned threads = 64;
const unsigned start = 1000;

// Odd threads guess wrong at first, and so take two attempts.
__device__ unsigned first_guess(unsigned wrong) { return threadIdx.x % 2 ? wrong : start; }

__global__ void remembers_a_guess(unsigned* words, unsigned* out, unsigned wrong) {
  unsigned expected;
  unsigned seen = first_guess(wrong);
  bool has_guessed_wrong = false;
  do {
    expected = seen;
    has_guessed_wrong |= expected == wrong;
    seen = atomicCAS(words + threadIdx.x, expected, expected + threadIdx.x);
  } while (seen != expected);
  out[threadIdx.x] = has_guessed_wrong;
}

__global__ void remembers_the_guess_before(unsigned* words, unsigned* out, unsigned wrong) {
  unsigned earlier;
  unsigned expected = 0;
  unsigned seen = first_guess(wrong);
  do {
    earlier = expected;
    expected = seen;
    seen = atomicCAS(words + threadIdx.x, expected, expected + threadIdx.x);
  } while (seen != expected);
  out[threadIdx.x] = earlier;
}

__global__ void counts_attempts(unsigned* words, unsigned* out, unsigned wrong) {
  unsigned expected;
  unsigned seen = first_guess(wrong);
  unsigned attempts = 0;
  do {
    attempts++;
    expected = seen;
    seen = atomicCAS(words + threadIdx.x, expected, expected + threadIdx.x);
  } while (seen != expected);
  out[threadIdx.x] = attempts;
}

int check(void (*kernel)(unsigned*, unsigned*, unsigned), unsigned after_one_attempt, unsigned after_two) {
  unsigned* words;
  OK(hipHostMalloc(&words, 2 * threads * sizeof *words));
  unsigned* out = words + threads;
  for (unsigned t = 0; t < threads; t++) words[t] = start;
  kernel<<<1, threads>>>(words, out, 7);
  OK(hipDeviceSynchronize());
  for (unsigned t = 0; t < threads; t++) {
    EXPECT(words[t] == start + t);
    EXPECT(out[t] == (t % 2 ? after_two : after_one_attempt));
  }
  return 0;
}

int main() {
  EXPECT(check(remembers_a_guess, false, true) == 0);
  EXPECT(check(remembers_the_guess_before, 0, 7) == 0);
  EXPECT(check(counts_attempts, 1, 2) == 0);
  puts("failed attempts left their traces");
}
