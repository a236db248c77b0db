// Waves that are alive at once have different hardware ids, also in two launches and on a device that is full.
// gpus: gfx705 gfx90a gfx1036
// also: gfx1201 gfx942 gfx1100-wave64
// rukh: --timeout 120
// prints: no two waves shared a slot
#include "check.h"

struct Id {
  unsigned multiprocessor;
  unsigned slot;
};

#define FIELD(reg, offset, size) __builtin_amdgcn_s_getreg((size - 1) << 11 | offset << 6 | reg)

// The fields are those of the manuals' HW_ID, HW_ID1 and XCC_ID.
__device__ Id own_id() {
#if __gfx1036__ || __gfx1100__ || __gfx1201__
  return {FIELD(23, 18, 3) << 5 | FIELD(23, 16, 1) << 4 | FIELD(23, 10, 4), FIELD(23, 0, 5) << 2 | FIELD(23, 8, 2)};
#elif __gfx942__
  return {FIELD(20, 0, 4) << 6 | FIELD(4, 13, 2) << 4 | FIELD(4, 8, 4), FIELD(4, 0, 4) << 2 | FIELD(4, 4, 2)};
#else
  return {FIELD(4, 13, 3) << 4 | FIELD(4, 8, 4), FIELD(4, 0, 4) << 2 | FIELD(4, 4, 2)};
#endif
}

struct State {
  int arrivals;
  int collisions;
  int strays;
  int is_taken[512][64];
};

// Each wave holds its slot until `together` workgroups have come, or for `patience` tries.
__global__ void hold_slot(State* state, Id limit, int together, unsigned patience) {
  Id id = own_id();
  bool is_leader = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)) == 0;
  bool is_inside = id.multiprocessor < limit.multiprocessor && id.slot < limit.slot;
  int* is_taken = &state->is_taken[id.multiprocessor][id.slot];
  if (!is_inside) atomicAdd(&state->strays, 1);
  if (is_leader && is_inside && atomicExch(is_taken, 1)) atomicAdd(&state->collisions, 1);
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicAdd(&state->arrivals, 1);
    while (__atomic_load_n(&state->arrivals, __ATOMIC_ACQUIRE) < together && patience-- > 0) {}
  }
  __syncthreads();
  if (is_leader && is_inside) atomicExch(is_taken, 0);
}

int main() {
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 0));
  Id limit = {unsigned(device.multiProcessorCount), unsigned(device.maxThreadsPerMultiProcessor / device.warpSize)};
  State* state;
  OK(hipHostMalloc(&state, sizeof *state));
  memset(state, 0, sizeof *state);

  // Two launches, with two workgroups for each multiprocessor in each, all alive at once.
  int groups = 2 * device.multiProcessorCount;
  for (int threads : {192, 64}) {
    hipStream_t stream;
    OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    hold_slot<<<groups, threads, 0, stream>>>(state, limit, 2 * groups, ~0u);
  }
  OK(hipDeviceSynchronize());
  EXPECT(state->arrivals == 2 * groups);

  // More than a small device holds, so the later ones must wait for slots.
  state->arrivals = 0;
  hold_slot<<<12, 1024>>>(state, limit, 12, 3000);
  OK(hipDeviceSynchronize());
  EXPECT(state->arrivals == 12);
  EXPECT(state->strays == 0);
  EXPECT(state->collisions == 0);
  puts("no two waves shared a slot");
}
