// A code object with a function for other code objects to call. FACTOR makes versions of it that differ.
#include <hip/hip_runtime.h>

__device__ int bias = 100 * FACTOR;

__device__ __noinline__ int element(const int* values, int at) {
  return values[at];  // the read
}

// It reads a variable of its own object, calls within that object, waits for other waves, and calls back.
__device__ int scale(const int* values, int at, int (*finish)(int)) {
  int value = element(values, at);
  __syncthreads();
  return finish(FACTOR * value + bias);
}

__device__ int (*callback)(const int*, int, int (*)(int)) = scale;
