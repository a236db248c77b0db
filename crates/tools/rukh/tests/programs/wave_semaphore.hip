// The first workgroup takes a semaphore as often as the others give it.
// gpus: gfx906
// prints: all were heard
#include "check.h"

__global__ void gather(int* marks, int* sum) {
  if (blockIdx.x == 0) {
    for (int other = 1; other < gridDim.x; other++) __builtin_amdgcn_ds_gws_sema_p(1);
    __threadfence();
    for (int other = 1; other < gridDim.x; other++) *sum += marks[other];
  } else {
    marks[blockIdx.x] = blockIdx.x;
    __threadfence();
    __builtin_amdgcn_ds_gws_sema_v(1);
  }
}

int main() {
  int *marks, *sum;
  OK(hipHostMalloc(&marks, 4096));
  *(sum = marks) = 0;
  void* arguments[] = {&marks, &sum};
  OK(hipLaunchCooperativeKernel(gather, dim3(20), dim3(1), arguments, 0, nullptr));
  OK(hipDeviceSynchronize());
  EXPECT(*sum == 190);
  puts("all were heard");
}
