// A full device refuses allocations with the documented error, keeps its data and recovers after a free.
// rukh: --memory 64M
// prints: memory came back
#include <cstdint>
#include <vector>
#include "check.h"

__global__ void mark(int* cell, int value) { *cell = value; }

int main() {
  size_t free_bytes, total;
  OK(hipMemGetInfo(&free_bytes, &total));
  EXPECT(total >= 64000000 && total <= 64 << 20 && free_bytes <= total);
  int* block;
  EXPECT(hipMalloc(&block, 2 * total) == hipErrorOutOfMemory);
  EXPECT(hipMalloc(&block, SIZE_MAX) == hipErrorOutOfMemory);

  for (int round = 0; round < 3; round++) {
    std::vector<int*> blocks;
    hipError_t status;
    while ((status = hipMalloc(&block, total / 16)) == hipSuccess) {
      mark<<<1, 1>>>(block, blocks.size());
      blocks.push_back(block);
      EXPECT(blocks.size() <= 16);
    }
    EXPECT(status == hipErrorOutOfMemory && blocks.size() >= 12);
    EXPECT(hipGetLastError() == hipErrorOutOfMemory);
    OK(hipGetLastError());
    for (size_t i = 0; i < blocks.size(); i++) {
      int value = -1;
      OK(hipMemcpy(&value, blocks[i], sizeof value, hipMemcpyDeviceToHost));
      EXPECT(value == int(i));
      OK(hipFree(blocks[i]));
    }
    OK(hipMalloc(&block, total / 2));
    OK(hipFree(block));
  }
  puts("memory came back");
}
