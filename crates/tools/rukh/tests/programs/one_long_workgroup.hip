// One workgroup runs for long enough that compiled code takes it over on the way, between barriers and in a loop.
// prints: the state survived
#include "check.h"

const int threads = 96, rounds = 300, steps = 4000;

__host__ __device__ unsigned stir(unsigned x, int t) {
  for (int step = 0; step < steps + t % 5; step++) x = x * 1664525 + (x >> 13);
  return x;
}

__global__ void pass_round(unsigned* out) {
  __shared__ unsigned ring[threads];
  unsigned x = threadIdx.x;
  for (int round = 0; round < rounds; round++) {
    ring[threadIdx.x] = stir(x, threadIdx.x);
    __syncthreads();
    x ^= ring[(threadIdx.x + 1) % threads];
    __syncthreads();
  }
  out[threadIdx.x] = x;
}

int main() {
  unsigned *out, seen[threads], x[threads], ring[threads];
  OK(hipMalloc(&out, sizeof seen));
  pass_round<<<1, threads>>>(out);
  for (int t = 0; t < threads; t++) x[t] = t;
  for (int round = 0; round < rounds; round++) {
    for (int t = 0; t < threads; t++) ring[t] = stir(x[t], t);
    for (int t = 0; t < threads; t++) x[t] ^= ring[(t + 1) % threads];
  }
  OK(hipMemcpy(seen, out, sizeof seen, hipMemcpyDeviceToHost));
  for (int t = 0; t < threads; t++) EXPECT(seen[t] == x[t]);
  puts("the state survived");
}
