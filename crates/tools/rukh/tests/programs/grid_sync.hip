// A cooperative launch: all workgroups meet at a grid barrier between rounds and read each other's results.
// gpus: gfx90a gfx1100
// prints: the grid kept step
#include "check.h"
#include <hip/hip_cooperative_groups.h>
#include <algorithm>
#include <vector>

const int threads = 128, rounds = 6;

__global__ void rotate(unsigned* from, unsigned* to) {
  cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  unsigned i = grid.thread_rank(), n = grid.size();
  for (int round = 0; round < rounds; round++) {
    to[i] = from[(i + threads + 1) % n] * 3 + from[n - 1 - i];
    grid.sync();
    unsigned* written = to;
    to = from, from = written;
  }
}

int main() {
  hipDeviceProp_t device;
  int per_unit = 0;
  OK(hipGetDeviceProperties(&device, 0));
  EXPECT(device.cooperativeLaunch);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, rotate, threads, 0));
  const int groups = std::min(per_unit * device.multiProcessorCount, 150), n = groups * threads;
  EXPECT(groups >= 1);

  std::vector<unsigned> expected(n), next(n), seen(n);
  for (int i = 0; i < n; i++) expected[i] = i * i;
  unsigned *a, *b;
  OK(hipMalloc(&a, n * sizeof(unsigned)));
  OK(hipMalloc(&b, n * sizeof(unsigned)));
  OK(hipMemcpy(a, expected.data(), n * sizeof(unsigned), hipMemcpyHostToDevice));
  void* arguments[] = {&a, &b};
  OK(hipLaunchCooperativeKernel(reinterpret_cast<const void*>(rotate), dim3(groups), dim3(threads), arguments, 0, nullptr));
  OK(hipDeviceSynchronize());
  OK(hipMemcpy(seen.data(), a, n * sizeof(unsigned), hipMemcpyDeviceToHost));  // An even number of rounds ends in a.
  for (int round = 0; round < rounds; round++) {
    for (int i = 0; i < n; i++) next[i] = expected[(i + threads + 1) % n] * 3 + expected[n - 1 - i];
    expected.swap(next);
  }
  EXPECT(seen == expected);

  // Such blocks fill the card when LDS does not limit it, and one more block than fits is refused.
  EXPECT(per_unit * threads == device.maxThreadsPerMultiProcessor);
  const dim3 too_many(per_unit * device.multiProcessorCount + 1);
  EXPECT(hipLaunchCooperativeKernel(rotate, too_many, dim3(threads), arguments, 0, nullptr) == hipErrorCooperativeLaunchTooLarge);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, rotate, threads, 20 << 10));
  EXPECT(per_unit == 3);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, rotate, 2048, 0));
  EXPECT(per_unit == 0);
  EXPECT(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, rotate, 0, 0) == hipErrorInvalidValue);
  int grid = 0, block = 0;
  OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, rotate, 0, 300));
  EXPECT(block == 256 && grid * block == device.multiProcessorCount * device.maxThreadsPerMultiProcessor);
  puts("the grid kept step");
}
