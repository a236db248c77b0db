// What CUDA programs use beyond the plain runtime. The host works out each expected value.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cstdio>
#define EXPECT(truth) if (!(truth)) return printf("line %d: not true: %s\n", __LINE__, #truth), 1
#define WARP_SIZE 32
namespace cg = cooperative_groups;

const int THREADS = 128;
struct Result { int sum, largest, before, tile, ballot, thirds, alike, mirrored, pair; };

__device__ int size_after_sync(cg::thread_group group) {
  group.sync();
  return group.size();
}

__global__ void in_groups(const int *values, Result *results) {
  __shared__ int staged[THREADS];
  cg::thread_block block = cg::this_thread_block();
  cg::memcpy_async(block, staged, values, sizeof staged);
  cg::wait(block);
  int rank = block.thread_rank();
  int value = staged[rank];
  Result &own = results[rank];
  own.mirrored = staged[size_after_sync(block) - 1 - rank];

  cg::thread_block_tile<WARP_SIZE> warp = cg::tiled_partition<WARP_SIZE>(block);
  auto eight = cg::tiled_partition<8>(warp);
  own.sum = cg::reduce(warp, value, cg::plus<int>());
  own.largest = cg::reduce(eight, double(value), cg::greater<double>());
  own.before = cg::exclusive_scan(eight, value);
  own.tile = 10 * warp.meta_group_rank() + eight.meta_group_rank();
  own.ballot = eight.ballot(value % 2);
  own.alike = cg::reduce(cg::labeled_partition(warp, value % 5), value, cg::plus<int>());
  own.pair = cg::tiled_partition(block, 2).shfl_xor(value, 1);
  own.thirds = 0;
  if (rank % 3 == 0) own.thirds = cg::inclusive_scan(cg::coalesced_threads(), value);
}

__global__ void between_texels(cudaTextureObject_t texture, float *result) { *result = tex1D<float>(texture, 1.75f); }

int main() {
  int *values;
  Result *results;
  cudaMallocManaged(&values, THREADS * sizeof(int));
  cudaMallocManaged(&results, THREADS * sizeof(Result));
  for (int rank = 0; rank < THREADS; rank++) values[rank] = rank * 37 % 101;
  in_groups<<<1, dim3(16, 8)>>>(values, results);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  for (int rank = 0; rank < THREADS; rank++) {
    Result wanted = {};
    for (int other = rank / 32 * 32; other < rank / 32 * 32 + 32; other++) {
      int value = values[other];
      wanted.sum += value;
      wanted.alike += value % 5 == values[rank] % 5 ? value : 0;
      wanted.thirds += rank % 3 == 0 && other % 3 == 0 && other <= rank ? value : 0;
      if (other / 8 != rank / 8) continue;
      wanted.largest = value > wanted.largest ? value : wanted.largest;
      wanted.before += other < rank ? value : 0;
      wanted.ballot |= value % 2 << other % 8;
    }
    wanted.tile = 10 * (rank / 32) + rank % 32 / 8;
    wanted.mirrored = values[THREADS - 1 - rank];
    wanted.pair = values[rank ^ 1];
    EXPECT(memcmp(&wanted, &results[rank], sizeof wanted) == 0);
  }

  float texels[] = {0, 8, 16, 64};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeArray;
  EXPECT(cudaMallocArray(&resource.res.array.array, &format, 4) == cudaSuccess);
  EXPECT(cudaMemcpyToArray(resource.res.array.array, 0, 0, texels, sizeof texels, cudaMemcpyHostToDevice) == 0);
  cudaTextureDesc sampling = {};
  sampling.filterMode = cudaFilterModeLinear;
  sampling.addressMode[0] = cudaAddressModeClamp;
  cudaTextureObject_t texture;
  EXPECT(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr) == cudaSuccess);
  between_texels<<<1, 1>>>(texture, (float *)values);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess && *(float *)values == 10);
  puts("right");
}
