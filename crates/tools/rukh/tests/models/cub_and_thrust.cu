// CUDA source with its two libraries of algorithms. The standard library gives the expected values.
#include <algorithm>
#include <cstdio>
#include <cub/cub.cuh>
#include <numeric>
#include <thrust/device_vector.h>
#include <thrust/sort.h>
#include <thrust/system/cuda/execution_policy.h>
#include <vector>
#define EXPECT(truth) if (!(truth)) return printf("line %d: not true: %s\n", __LINE__, #truth), 1

const int THREADS = 128;

__global__ void running_sums(int *values) {
  using Scan = cub::BlockScan<int, THREADS>;
  __shared__ Scan::TempStorage storage;
  Scan(storage).InclusiveSum(values[threadIdx.x], values[threadIdx.x]);
}

int main() {
  std::vector<int> wanted(5000);
  for (size_t at = 0; at < wanted.size(); at++) wanted[at] = at * 7919 % 1009;
  thrust::device_vector<int> values(wanted.begin(), wanted.end());
  thrust::sort(thrust::cuda::par.on(0), values.begin(), values.end());
  running_sums<<<1, THREADS>>>(values.data().get());
  std::sort(wanted.begin(), wanted.end());
  std::partial_sum(wanted.begin(), wanted.begin() + THREADS, wanted.begin());
  std::vector<int> found(wanted.size());
  thrust::copy(values.begin(), values.end(), found.begin());
  EXPECT(found == wanted);
  puts("the order is right");
}
