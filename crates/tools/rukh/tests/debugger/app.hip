// The tests name its lines by their marks.
#include <hip/hip_runtime.h>
#include <cstdio>
#include <cstring>

struct Point {
  int x;
  float y;
};
__device__ int total;

__device__ __noinline__ int twice(int value) {
  int doubled = 2 * value;  // line: doubles
  return doubled;
}

__global__ void spread(int* out, Point origin) {
  __shared__ int tile[64];
  __shared__ short marks[4];
  int mine = 3 * threadIdx.x + 1000 * blockIdx.x;
  Point point = {mine + origin.x, origin.y / 2};
  tile[threadIdx.x] = mine;  // line: stores
  marks[threadIdx.x % 4] = -7;
  __syncthreads();
  int mirrored = tile[63 - threadIdx.x];  // line: mirrors
  int result = twice(mirrored);  // line: calls
  out[64 * blockIdx.x + threadIdx.x] = result + point.x + marks[1];  // line: writes
  if (threadIdx.x == 5 && blockIdx.x == 2) total = result;
}

__global__ void discards(int* out, int count) {
  int unused = out[count] * 7;
  out[threadIdx.x] = count;  // line: discards
}

__global__ void overruns(int* out, int stride) {
  int index = threadIdx.x * stride;
  out[index] = 1;  // line: overruns
}

__global__ void collides(int* out) {
  out[0] = threadIdx.x + 10;  // line: collides
}

int main(int count, char** arguments) {
  const char* wanted = count > 1 ? arguments[1] : "";
  int* out;
  if (hipMalloc(&out, 256 * sizeof(int)) != hipSuccess) return 1;
  spread<<<4, 64>>>(out, Point{5, 3.0f});
  int host[256];
  if (hipMemcpy(host, out, sizeof host, hipMemcpyDeviceToHost) != hipSuccess) return 1;
  printf("the last is %d\n", host[255]);
  discards<<<1, 64>>>(out, 100);
  if (strcmp(wanted, "overrun") == 0) overruns<<<1, 64>>>(out, 5);
  if (strcmp(wanted, "collide") == 0) collides<<<1, 65>>>(out);
  return hipDeviceSynchronize() == hipSuccess ? 0 : 3;
}
