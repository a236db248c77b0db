// __device__, __constant__ and __managed__ variables start with their initial values and are shared with the host.
// prints: symbols are right
#include "check.h"

__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int results[4];
__device__ int bias = 100;
__device__ int* bias_pointer = &bias;  // The loader has to relocate this one.
__managed__ int total = 5;

__global__ void weigh() {
  results[threadIdx.x] += weights[threadIdx.x] + *bias_pointer;
  if (threadIdx.x == 0) total += bias;
}

int main() {
  int seen[4];
  weigh<<<1, 4>>>();
  OK(hipDeviceSynchronize());
  OK(hipMemcpyFromSymbol(seen, HIP_SYMBOL(results), sizeof seen));
  EXPECT(seen[0] == 101 && seen[1] == 102 && seen[2] == 103 && seen[3] == 104);
  EXPECT(total == 105);

  const int middle[2] = {20, 30}, new_bias = 1000;
  void* address;
  size_t size;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(weights), middle, sizeof middle, sizeof(int)));
  OK(hipGetSymbolSize(&size, HIP_SYMBOL(results)));
  EXPECT(size == sizeof seen);
  OK(hipGetSymbolAddress(&address, HIP_SYMBOL(bias)));
  OK(hipMemcpy(address, &new_bias, sizeof new_bias, hipMemcpyHostToDevice));
  total = 7;
  weigh<<<1, 4>>>();
  OK(hipDeviceSynchronize());
  OK(hipMemcpyFromSymbol(seen, HIP_SYMBOL(results), sizeof seen));
  EXPECT(seen[0] == 1102 && seen[1] == 1122 && seen[2] == 1133 && seen[3] == 1108);
  EXPECT(total == 1007);
  puts("symbols are right");
}
