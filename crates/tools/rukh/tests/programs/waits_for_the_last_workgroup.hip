// Workgroups that spin make way for those that have not started, on one thread, and also when they spin round a barrier.
// rukh: --threads 1
// prints: all were released
#include "check.h"

__global__ void wait_for_successor(int* flags) {
  __shared__ int is_set;
  if (blockIdx.x % 2 == 0 && blockIdx.x + 1 < gridDim.x) {
    while (__atomic_load_n(&flags[blockIdx.x + 1], __ATOMIC_ACQUIRE) == 0) {}
  } else if (blockIdx.x + 1 < gridDim.x) {
    do {
      __syncthreads();
      if (threadIdx.x == 0) is_set = __atomic_load_n(&flags[blockIdx.x + 1], __ATOMIC_ACQUIRE);
      __syncthreads();
    } while (!is_set);
  }
  __syncthreads();
  if (threadIdx.x == 0) __atomic_store_n(&flags[blockIdx.x], flags[blockIdx.x + 1] + 1, __ATOMIC_RELEASE);
}

int main() {
  int *flags, first;
  OK(hipMalloc(&flags, 25 * sizeof(int)));
  OK(hipMemset(flags, 0, 25 * sizeof(int)));
  wait_for_successor<<<24, 128>>>(flags);
  OK(hipMemcpy(&first, flags, sizeof first, hipMemcpyDeviceToHost));
  EXPECT(first == 24);
  puts("all were released");
}
