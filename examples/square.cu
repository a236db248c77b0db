// CUDA source. `rukh run examples/square.cu` converts, builds and runs it.
#include <cstdio>

__global__ void square(float* cells) { cells[threadIdx.x] *= cells[threadIdx.x]; }

int main() {
  float cells[8] = {1, 2, 3, 4, 5, 6, 7, 8}, *on_device;
  cudaMalloc(&on_device, sizeof cells);
  cudaMemcpy(on_device, cells, sizeof cells, cudaMemcpyHostToDevice);
  square<<<1, 8>>>(on_device);
  cudaError_t status = cudaMemcpy(cells, on_device, sizeof cells, cudaMemcpyDeviceToHost);
  for (float cell : cells) printf("%g\n", cell);
  return status != cudaSuccess;
}
