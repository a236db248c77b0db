// A thread's number against a bound, in every way and on both sides of every edge, and partners at a fixed distance.
// widths: 256 512
// gpus: gfx1030
// also: gfx900
// prints: every bound holds
#include <climits>
#include <vector>
#include "check.h"

const int tests = 10, groups = 37;

// Each mark is a store of its own, so that its condition becomes a mask.
__host__ __device__ void mark(unsigned char* out, int pitch, unsigned number, int bound) {
  const bool holds[tests] = {int(number) < bound,      int(number) <= bound,      int(number) > bound, int(number) >= bound,
                             number < unsigned(bound), number <= unsigned(bound), number > unsigned(bound),
                             number >= unsigned(bound), number == unsigned(bound), number != unsigned(bound)};
#pragma unroll
  for (int test = 0; test < tests; test++)
    if (holds[test]) out[test * pitch] = 1;
}

__global__ void compare(unsigned char* out, unsigned first_group, int bound) {
  int size = blockDim.x * blockDim.y, t = blockIdx.x * size + threadIdx.y * blockDim.x + threadIdx.x;
  mark(out + t, groups * size, (first_group + blockIdx.x) * blockDim.x + threadIdx.x, bound);
}

__host__ __device__ int padded(int at) { return at + (at >> 4); }

template <int distance> __device__ void exchange(unsigned* keys) {
  int own = threadIdx.x, other = own ^ distance;
  if (own < other) {
    unsigned low = keys[own], high = keys[other];
    if (low > high) keys[own] = high, keys[other] = low;
  }
  __syncthreads();
}

__global__ void partners(unsigned* data) {
  __shared__ unsigned keys[128], apart[136];
  unsigned& own = data[blockIdx.x * 128 + threadIdx.x];
  keys[threadIdx.x] = own;
  __syncthreads();
  exchange<1>(keys), exchange<3>(keys), exchange<8>(keys), exchange<37>(keys), exchange<64>(keys);
  apart[padded(threadIdx.x)] = keys[threadIdx.x];
  __syncthreads();
  own = apart[padded(threadIdx.x ^ 2)];
}

int main() {
  unsigned char* out;
  OK(hipMalloc(&out, tests * groups * 128));
  for (dim3 block : {dim3(128), dim3(16, 4), dim3(24, 2)})
    // The numbers pass 0, the greatest signed one and the greatest unsigned one.
    for (unsigned first_group : {0u, INT_MAX / block.x - 9, UINT_MAX / block.x - 9})
      for (int offset : {-70000, -1, 0, 1, 15, 31, 32, 63, 64, 161, 1279, 1280, 70000}) {
        const int size = block.x * block.y, bound = first_group * block.x + offset;
        std::vector<unsigned char> seen(tests * groups * size), expected(seen);
        OK(hipMemset(out, 0, seen.size()));
        compare<<<groups, block>>>(out, first_group, bound);
        OK(hipMemcpy(seen.data(), out, seen.size(), hipMemcpyDeviceToHost));
        for (int t = 0; t < groups * size; t++) mark(&expected[t], groups * size, (first_group + t / size) * block.x + t % block.x, bound);
        EXPECT(seen == expected);
      }

  std::vector<unsigned> keys(groups * 128), seen(keys);
  for (size_t at = 0; at < keys.size(); at++) keys[at] = at * 2654435761u >> 7;
  OK(hipMemcpy(out, keys.data(), 4 * keys.size(), hipMemcpyHostToDevice));
  partners<<<groups, 128>>>((unsigned*)out);
  OK(hipMemcpy(seen.data(), out, 4 * keys.size(), hipMemcpyDeviceToHost));
  for (size_t distance : {1, 3, 8, 37, 64})
    for (size_t at = 0; at < keys.size(); at++)
      if (at < (at ^ distance) && keys[at] > keys[at ^ distance]) std::swap(keys[at], keys[at ^ distance]);
  for (size_t at = 0; at < keys.size(); at++) EXPECT(seen[at] == keys[at ^ 2]);
  puts("every bound holds");
}
