// One loop makes more rounds than Mesa's software driver for Vulkan allows.
// gpus: gfx1030
// prints: it counted to the end
#include "check.h"

__global__ void count(float* total, unsigned end) {
  float sum = 0;
#pragma nounroll
  do sum += 1; while ((unsigned)sum < end + threadIdx.x);
  total[threadIdx.x] = sum;
}

int main() {
  float* total;
  OK(hipHostMalloc(&total, 2 * sizeof(float)));
  count<<<1, 2>>>(total, 70000);
  OK(hipDeviceSynchronize());
  EXPECT(total[0] == 70000 && total[1] == 70001);
  puts("it counted to the end");
}
