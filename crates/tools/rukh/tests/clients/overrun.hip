// Only thread (5, 1) of workgroup 2 leaves the page of its buffer.
#include "../programs/check.h"

__global__ void fill(int* out, int far) {
  bool strays = blockIdx.x == 2 && threadIdx.x == 5 && threadIdx.y == 1;
  atomicAdd(&out[strays ? far : 0], 1);
}

int main() {
  int* out;
  OK(hipMalloc(&out, 4000));
  fill<<<4, dim3(48, 2)>>>(out, 1030);
  return hipDeviceSynchronize() == hipErrorIllegalAddress ? 7 : 1;
}
