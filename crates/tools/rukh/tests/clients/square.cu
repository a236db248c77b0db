// CUDA source, with a vote and a shuffle that take a warp to be 32 lanes.
#include <cstdio>
#include <cuda_runtime.h>
#define CHECK(call) if (cudaError_t error = (call)) return printf("cudaError: %s\n", cudaGetErrorString(error)), 1

template <class T> __global__ void square(T* cells, unsigned* votes) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  T first = __shfl_sync(0xffffffff, cells[at], 0);
  votes[at] = __ballot_sync(0xffffffff, at % 32 == at / 32);
  cells[at] = cells[at] * cells[at] + first;
}

int main(int count, char** arguments) {
  const int n = 256;
  float cells[n], *on_device;
  unsigned* votes;
  for (int i = 0; i < n; i++) cells[i] = i;
  cudaDeviceProp device;
  CHECK(cudaGetDeviceProperties(&device, 0));
  CHECK(cudaMalloc(&on_device, sizeof cells));
  CHECK(cudaMallocHost((void**)&votes, n * sizeof *votes));
  CHECK(cudaMemcpy(on_device, cells, sizeof cells, cudaMemcpyHostToDevice));
  square<float> << <2, n / 2>> >(count > 1 ? nullptr : on_device, votes);
  CHECK(cudaMemcpy(cells, on_device, sizeof cells, cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; i++)
    if (cells[i] != i * i + i / 32 * 32 || votes[i] != 1u << i / 32) return printf("wrong at %d\n", i), 1;
  printf("cudaMemcpy brought the right squares from %s\n", device.name);
}
