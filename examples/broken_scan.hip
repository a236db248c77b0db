// A running sum with a bug, which docs/debugging.md hunts. It is right in one wave, and wrong in two.
#include <hip/hip_runtime.h>
#include <cstdio>

constexpr int THREADS = 64;

__global__ void scan(int* sums) {
  __shared__ int partial[THREADS];
  int own = threadIdx.x;
  partial[own] = 1;
  __syncthreads();
  for (int distance = 1; distance < THREADS; distance *= 2) {
    if (own >= distance) partial[own] += partial[own - distance];
    __syncthreads();
  }
  sums[own] = partial[own];
}

int main() {
  int* sums;
  if (hipMallocManaged(&sums, THREADS * sizeof(int)) != hipSuccess) return 1;
  scan<<<1, THREADS>>>(sums);
  if (hipDeviceSynchronize() != hipSuccess) return 1;
  printf("the sum of 33 ones is %d\n", sums[32]);
}
