// Launches a brief kernel three times and a long one once, copies, and makes one wrong call. It ends without clean-up.
#include "../programs/check.h"
#include <unistd.h>

__global__ void brief(int* cells) { cells[threadIdx.x] = 1; }

__global__ void lengthy(int* cells) {
  for (int i = 0; i < 1000; i++) atomicAdd(cells + threadIdx.x, i);
}

int main() {
  int* cells;
  hipStream_t stream;
  OK(hipMalloc(&cells, 4096));
  OK(hipStreamCreate(&stream));
  for (int i = 0; i < 3; i++) brief<<<1, 64>>>(cells);
  lengthy<<<dim3(4, 2), 128, 0, stream>>>(cells);
  OK(hipMemcpyAsync(cells + 512, cells, 2048, hipMemcpyDeviceToDevice, stream));
  OK(hipDeviceSynchronize());
  int first;
  OK(hipMemcpyDtoH(&first, cells, sizeof first));
  EXPECT(hipSetDevice(7) == hipErrorInvalidDevice);
  printf("%p\n", cells), fflush(stdout);
  _exit(3);
}
