// Votes count only the lanes of their masks, in a file that names warpSize, on waves of 32 and of 64.
#include <cstdio>

#define FULL 0xffffffffu

// What one thread saw.
struct Seen {
  unsigned tile_ballot;
  bool tile_any;
  bool tile_all;
  bool warp_any;
  bool literal_any;
  bool stored_any;
  int mask_evaluations;
  int warp_size;
};

__global__ void vote(Seen *all) {
  Seen &seen = all[threadIdx.x];
  const unsigned tile = 0xffffu << (threadIdx.x & 16);
  seen.warp_size = warpSize;
  seen.mask_evaluations = 0;
  seen.tile_ballot = __ballot_sync((seen.mask_evaluations++, tile), threadIdx.x % 3 == 0);
  seen.tile_any = __any_sync(tile, threadIdx.x == 35);
  seen.tile_all = __all_sync(tile, threadIdx.x != 20);
  seen.warp_any = __any_sync(FULL, threadIdx.x == 35);
  seen.literal_any = __any_sync(0xffffffff, threadIdx.x == 35);
  seen.stored_any = false;
  if (threadIdx.x >= 30) {
    const unsigned active = __activemask();
    seen.stored_any = __any_sync(active, threadIdx.x == 35);
  }
}

int main() {
  const int THREADS = 64;
  Seen *stored;
  Seen seen[THREADS];
  cudaMalloc(&stored, sizeof seen);
  vote<<<1, THREADS>>>(stored);
  if (cudaMemcpy(seen, stored, sizeof seen, cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
  for (int thread = 0; thread < THREADS; thread++) {
    const Seen &own = seen[thread];
    const int tile = thread / 16;
    unsigned ballot = 0;
    for (int other = 16 * tile; other < 16 * tile + 16; other++) ballot |= unsigned(other % 3 == 0) << other % 32;
    const bool shares_warp = thread / own.warp_size == 35 / own.warp_size;
    const bool is_tile_right = own.tile_ballot == ballot && own.tile_any == (tile == 2) && own.tile_all == (tile != 1);
    const bool is_warp_right = own.warp_any == shares_warp && own.literal_any == shares_warp;
    const bool is_stored_right = own.stored_any == (thread >= 30 && shares_warp);
    if (!is_tile_right || !is_warp_right || !is_stored_right || own.mask_evaluations != 1) {
      printf("thread %d: tile %d, warp %d, stored %d\n", thread, is_tile_right, is_warp_right, is_stored_right);
      return 1;
    }
  }
}
