// Takes all the memory that it can get, many times over, and then uses the device and the host's allocator.
#include <cstdlib>
#include <vector>
#include "../programs/check.h"

__global__ void greet() { printf("still working\n"); }

int main() {
  for (int round = 0; round < 30; round++) {
    std::vector<void*> blocks;
    for (void* block; hipMalloc(&block, 8 << 20) == hipSuccess;) blocks.push_back(block);
    EXPECT(hipGetLastError() == hipErrorOutOfMemory && !blocks.empty());
    for (void* block : blocks) OK(hipFree(block));
  }
  void* volatile own = malloc(64 << 20);
  EXPECT(own);
  greet<<<1, 1>>>();
  OK(hipDeviceSynchronize());
}
