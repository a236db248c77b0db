// One lane of every wave takes a global spin lock, and makes plain accesses under it.
// The compiler turns the atomicExch, whose result is unused, into an ordinary store instruction.
// also: gfx1201 gfx942
// prints: the lock held
#include <vector>
#include "check.h"

const int groups = 6, threads = 256, rounds = 5;

__global__ void append(int* lock, int* length, int* journal) {
  if (threadIdx.x % warpSize != 0) return;
  int wave = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize;
  for (int round = 0; round < rounds; round++) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    int position = *length;
    journal[position] = wave;
    *length = position + 1;
    __threadfence();
    atomicExch(lock, 0);
  }
}

int main() {
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 0));
  const int waves = groups * threads / device.warpSize;
  std::vector<int> seen(2 + waves * rounds), turns(waves);
  int* cells;
  OK(hipMalloc(&cells, seen.size() * sizeof(int)));
  OK(hipMemset(cells, 0, seen.size() * sizeof(int)));
  append<<<groups, threads>>>(cells, cells + 1, cells + 2);
  OK(hipMemcpy(seen.data(), cells, seen.size() * sizeof(int), hipMemcpyDeviceToHost));
  EXPECT(seen[0] == 0 && seen[1] == waves * rounds);
  for (size_t i = 2; i < seen.size(); i++) {
    EXPECT(seen[i] >= 0 && seen[i] < waves);
    turns[seen[i]]++;
  }
  for (int count : turns) EXPECT(count == rounds);
  puts("the lock held");
}
