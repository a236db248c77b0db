// A wave that has signalled a barrier holds no other back, even before it waits.
// gpus: gfx1201
// prints: no wave was held
#include "check.h"

__global__ void relay(int* out) {
  __shared__ int early, late, firsts;
  if (threadIdx.x == 0) early = late = firsts = 0;
  __syncthreads();
  int wave = __builtin_amdgcn_readfirstlane(threadIdx.x / 32);
  if (wave == 2) early = 5;
  __threadfence_block();
  if (__builtin_amdgcn_s_barrier_signal_isfirst(-1) && threadIdx.x % 32 == 0) atomicAdd(&firsts, 1);
  // The first wave looks for what the second writes only after the barrier.
  if (wave == 0) while (!*(volatile int*)&late) {}
  __builtin_amdgcn_s_barrier_wait(-1);
  __threadfence_block();
  if (wave == 1) *(volatile int*)&late = early + 1;
  __syncthreads();
  out[threadIdx.x] = 10 * late + firsts;
}

int main() {
  int* out;
  OK(hipHostMalloc(&out, 96 * sizeof(int)));
  relay<<<1, 96>>>(out);
  OK(hipDeviceSynchronize());
  for (int i = 0; i < 96; i++) EXPECT(out[i] == 61);
  puts("no wave was held");
}
