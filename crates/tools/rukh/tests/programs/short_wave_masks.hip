// In a wave of 35 lanes, every lane mask is cut by a constant. LLVM 22 can loop on such logic for AVX-512.
// gpus: gfx90a
// widths: 256 512
#include "check.h"

constexpr int WIDTH = 7, HEIGHT = 5, THREADS = WIDTH * HEIGHT;

struct Result {
  unsigned words[4];
};

__host__ __device__ inline Result mix(int thread, int id, const unsigned* singles, const uint2* pairs, int seed) {
  unsigned hash = id * 2654435761u >> 7, bound = thread * 40503u + seed, folded = hash ^ hash >> 9;
  unsigned single = singles[id], sum = folded * 49u, pair = pairs[id].x + pairs[id].y * 3;
  bool flag = hash & 1, other = bound & 2;
  flag = flag && other || pair < bound;
  sum += flag ? sum : bound;
  flag = flag && other || single < bound;
  unsigned long long wide = (hash * 0x10001ull << 9) + 1ull * bound * bound + flag + 2 * other;
  return {{hash * 3 + sum, bound, unsigned(seed), folded + (unsigned(wide) ^ unsigned(wide >> 32) * 3)}};
}

__global__ void mix_all(const unsigned* singles, const uint2* pairs, Result* results, int seed) {
  int thread = (threadIdx.z * int(blockDim.y) + threadIdx.y) * int(blockDim.x) + threadIdx.x;
  int id = (blockIdx.y * gridDim.x + blockIdx.x) * (blockDim.x * blockDim.y * blockDim.z) + thread;
  results[id] = mix(thread, id, singles, pairs, seed);
}

int main() {
  unsigned* input;
  Result* results;
  OK(hipHostMalloc(&input, 2 * THREADS * sizeof(unsigned)));
  OK(hipHostMalloc(&results, THREADS * sizeof(Result)));
  for (int at = 0; at < 2 * THREADS; at++) input[at] = at * 7919 % 61 * 9000;
  const uint2* pairs = reinterpret_cast<uint2*>(input);
  mix_all<<<1, dim3(WIDTH, HEIGHT)>>>(input, pairs, results, 1);
  OK(hipDeviceSynchronize());
  for (int id = 0; id < THREADS; id++) {
    Result expected = mix(id, id, input, pairs, 1);
    EXPECT(!memcmp(&expected, results + id, sizeof expected));
  }
}
