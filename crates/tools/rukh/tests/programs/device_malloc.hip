// Threads allocate small and large blocks that do not overlap and outlive their kernel, and all print at once.
// gpus: gfx906 gfx1030
// prints: 512 blocks and 10240 bytes of text
#include "check.h"

__device__ int words(int thread) { return thread % 128 == 5 ? 3000 : 1 + thread % 7; }

__global__ void allocate(int** blocks, int* printed) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  blocks[thread] = static_cast<int*>(malloc(4 * words(thread)));
  for (int at = 0; at < words(thread); at++) blocks[thread][at] = thread;
  atomicAdd(printed, printf("%*d%-9.3s|%5.1f\n", 4, thread, "allocated", 0.5));
}

__global__ void release(int** blocks, int* right) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x, holds = 1;
  for (int at = 0; at < words(thread); at++) holds &= blocks[thread][at] == thread;
  free(blocks[thread]);
  atomicAdd(right, holds && (thread > 0 || !malloc(size_t(1) << 50)));
}

int main() {
  int **blocks, *counts;
  OK(hipMalloc(&blocks, 512 * sizeof(int*)));
  OK(hipHostMalloc(&counts, 8));
  counts[0] = counts[1] = 0;
  allocate<<<4, 128>>>(blocks, counts + 1);
  release<<<4, 128>>>(blocks, counts);
  OK(hipDeviceSynchronize());
  printf("%d blocks and %d bytes of text\n", counts[0], counts[1]);
}
