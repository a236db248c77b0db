// The program leaves main with kernels and copies still queued on several streams, and must end with status 0.
// The work is finite, so a runtime may either finish it or drop it.
// prints: leaving without a wait
#include "check.h"

__global__ void churn(unsigned* values, int rounds) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, x = i + 1;
  for (int round = 0; round < rounds; round++) {
    x = x * 1664525 + (x >> 13);
    if (round % 64 == 0) values[i] = x;
  }
}

int main() {
  const size_t bytes = 16 * 256 * sizeof(unsigned);
  hipStream_t streams[3] = {};
  unsigned *values[3], *pinned[3];
  for (int s = 0; s < 3; s++) {
    if (s) OK(hipStreamCreateWithFlags(&streams[s], hipStreamNonBlocking));
    OK(hipMalloc(&values[s], bytes));
    OK(hipHostMalloc(&pinned[s], bytes));
  }
  for (int i = 0; i < 12; i++) {
    int s = i % 3;
    churn<<<16, 256, 0, streams[s]>>>(values[s], 2000);
    OK(hipMemcpyAsync(pinned[s], values[s], bytes, hipMemcpyDeviceToHost, streams[s]));
  }
  puts("leaving without a wait");
}
