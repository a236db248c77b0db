// Waits whose loops have no atomic and no volatile load, between the waves of a workgroup and between workgroups.
// gpus: gfx90a gfx1030
// cc: -mcumode
// rukh: --threads 1 --timeout 60
// prints: every wait ended
#include "check.h"

// Keeps the compiler from joining branches or moving loads, and makes no instruction.
#define OPAQUE(value) asm volatile("" : "+v"(value) : : "memory")

// A thread of the second wave waits for one of the first, whose store comes later in the code.
__global__ void waits_for_a_wave(int* flags, int* out) {
  int thread = threadIdx.x;
  int* flag = flags + thread % warpSize;
  if (thread == warpSize + 1) {
    while (!*flag) __threadfence_block();
    *out = 42;
  }
  OPAQUE(thread);
  if (thread == 1) *flag = 1;
}

// Here the loop's exit tests a counter, and the flags only decide when that moves.
__global__ void waits_for_each_flag(int* flags, int* out, int count) {
  int thread = threadIdx.x;
  if (thread >= warpSize) {
    for (int at = 0; at < count;) {
      if (flags[at]) at++;
      __threadfence_block();
    }
    *out = 42;
  }
  OPAQUE(thread);
  if (thread < count) flags[thread] = 1;
}

template <bool has_fence> __global__ void waits_for_the_grid(int* count, int* out) {
  if (threadIdx.x == 0) {
    atomicAdd(count, 1);
    int spins = 0;
    while (*count < gridDim.x) {
      if (has_fence) __threadfence();
      OPAQUE(spins);
    }
    if (blockIdx.x == 0) *out = 42;
  }
  __syncthreads();
}

template <class Launch> int check(Launch launch) {
  int* words;
  OK(hipHostMalloc(&words, 65 * sizeof *words));
  memset(words, 0, 65 * sizeof *words);
  launch(words, words + 64);
  OK(hipDeviceSynchronize());
  EXPECT(words[64] == 42);
  return 0;
}

int main() {
  EXPECT(check([](int* flags, int* out) { waits_for_a_wave<<<1, 128>>>(flags, out); }) == 0);
  EXPECT(check([](int* flags, int* out) { waits_for_each_flag<<<1, 128>>>(flags, out, 5); }) == 0);
  EXPECT(check([](int* count, int* out) { waits_for_the_grid<true><<<40, 64>>>(count, out); }) == 0);
  EXPECT(check([](int* count, int* out) { waits_for_the_grid<false><<<8, 64>>>(count, out); }) == 0);
  puts("every wait ended");
}
