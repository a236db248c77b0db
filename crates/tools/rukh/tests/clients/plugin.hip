// A library with a kernel and variables. It returns while the kernel still waits for the flag.
#include <hip/hip_runtime.h>

__device__ int calls, ballast[8 << 20];
__managed__ int offset = 100;

__global__ void count(volatile int* flag, int* result) {
  while (!*flag) {}
  *result = offset + ++calls + ballast[*flag];
}

extern "C" void start(int* flag, int* result) { count<<<1, 1>>>(flag, result); }
