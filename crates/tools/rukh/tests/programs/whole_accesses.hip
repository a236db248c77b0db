// No thread sees a part of an aligned store of 8 or 16 bytes. rocPRIM's scans publish a sum and its flag in one such store.
// gpus: gfx900 gfx1030
// widths: 256 512
// rukh: --threads 2
#include "check.h"

typedef unsigned Two __attribute__((ext_vector_type(2)));
typedef unsigned Four __attribute__((ext_vector_type(4)));
constexpr unsigned ROUNDS = 100000, SLOTS = 256;

enum Pattern { ONE_ADDRESS, ROW, APART, SCATTERED };

template <Pattern pattern> __device__ unsigned slot_of(unsigned thread) {
  return pattern == ONE_ADDRESS ? 0 : pattern == ROW ? thread : pattern == APART ? 3 * thread : thread * thread % 251;
}

// The first workgroup writes, and the second reads. Word n of a slot is always n more than word 0.
template <typename Words, Pattern pattern> __global__ void race(volatile Words* slots, unsigned active, int* torn) {
  constexpr int COUNT = sizeof(Words) / 4;
  if (threadIdx.x >= active) return;
  volatile Words* slot = slots + slot_of<pattern>(threadIdx.x);
  for (unsigned round = 1; round <= ROUNDS / active; round++) {
    Words words;
    if (blockIdx.x == 0) {
      for (int n = 0; n < COUNT; n++) words[n] = round * 8 + threadIdx.x * 4096 + n;
      *slot = words;
    } else {
      words = *slot;
      bool is_unwritten = true, is_whole = true;
      for (int n = 0; n < COUNT; n++) is_unwritten &= words[n] == 0, is_whole &= words[n] == words[0] + n;
      if (!is_unwritten && !is_whole) *torn = 1;
    }
  }
}

template <typename Words> int try_each_pattern(void* slots, int* torn) {
  for (auto kernel : {race<Words, ONE_ADDRESS>, race<Words, ROW>, race<Words, APART>, race<Words, SCATTERED>}) {
    for (unsigned active : {1, 5, 64}) {
      OK(hipMemset(slots, 0, SLOTS * sizeof(Four)));
      kernel<<<2, 64>>>(static_cast<Words*>(slots), active, torn);
      OK(hipDeviceSynchronize());
      EXPECT(!*torn);
    }
  }
  return 0;
}

int main() {
  void* slots;
  int* torn;
  OK(hipMalloc(&slots, SLOTS * sizeof(Four)));
  OK(hipHostMalloc(&torn, sizeof(int)));
  *torn = 0;
  return try_each_pattern<Two>(slots, torn) || try_each_pattern<Four>(slots, torn);
}
