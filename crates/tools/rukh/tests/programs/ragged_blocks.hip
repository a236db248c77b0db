// 3D blocks that fill no whole number of waves, with dynamic shared memory of exactly their size beside a static array.
// also: gfx1151-wave64
// prints: every shape is right
#include <vector>
#include "check.h"

__host__ __device__ unsigned label(unsigned group, unsigned x, unsigned y, unsigned z) {
  return group << 24 | z << 18 | y << 10 | x;
}

__global__ void reverse_labels(unsigned* out) {
  __shared__ unsigned group_number[1];
  extern __shared__ unsigned labels[];
  unsigned size = blockDim.x * blockDim.y * blockDim.z;
  unsigned t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  unsigned group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  labels[t] = label(group, threadIdx.x, threadIdx.y, threadIdx.z);
  if (t == size - 1) group_number[0] = group;
  __syncthreads();
  out[group_number[0] * size + t] = labels[size - 1 - t];
}

int main() {
  const dim3 grid(2, 3, 2);
  for (dim3 block : {dim3(1), dim3(31), dim3(33), dim3(65), dim3(7, 5, 3), dim3(1, 1, 63), dim3(3, 129), dim3(1023)}) {
    const unsigned size = block.x * block.y * block.z;
    std::vector<unsigned> seen(12 * size);
    unsigned* out;
    OK(hipMalloc(&out, seen.size() * sizeof(unsigned)));
    reverse_labels<<<grid, block, size * sizeof(unsigned)>>>(out);
    OK(hipGetLastError());
    OK(hipMemcpy(seen.data(), out, seen.size() * sizeof(unsigned), hipMemcpyDeviceToHost));
    OK(hipFree(out));
    for (unsigned i = 0; i < seen.size(); i++) {
      unsigned t = size - 1 - i % size;
      EXPECT(seen[i] == label(i / size, t % block.x, t / block.x % block.y, t / block.x / block.y));
    }
  }
  puts("every shape is right");
}
