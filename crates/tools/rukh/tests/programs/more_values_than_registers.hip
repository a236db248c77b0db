// Long arithmetic on many values at once, which the JIT takes a few lanes at a time.
// widths: 256 512
// gpus: gfx1030
// also: gfx900
// prints: every sum is right
#include <vector>
#include "check.h"

const int count = 14, threads = 1000, side = 64;

// Its conditions are used at once, combined with others, and kept for the end.
template <class T> __host__ __device__ void stir(T* out, const T* in, T salt) {
  T values[count];
#pragma unroll
  for (int at = 0; at < count; at++) values[at] = in[at * threads];
#pragma unroll
  for (int step = 0; step < 4 * count; step++) {
    T a = values[step % count], b = values[(step + 5) % count], c = values[(step + 9) % count];
    values[step % count] = (a < b) & (c > salt) ? (a ^ c) + step : a + (b >> 3) - c;
  }
#pragma unroll
  for (int at = 0; at < count; at++)
    if (values[at] > values[(at + 1) % count]) out[at * threads] = values[at];
}

template <class T> __global__ void stir_all(T* out, const T* in, T salt) {
  int t = blockIdx.x * blockDim.x + threadIdx.x;
  if (t < threads) stir(out + t, in + t, salt);
}

template <class T> int try_stirring() {
  T* data;
  OK(hipMallocManaged(&data, 2 * count * threads * sizeof(T)));
  std::vector<T> expected(count * threads);
  for (int at = 0; at < count * threads; at++) data[at] = 0, data[count * threads + at] = T(at) * at * T(0x9e3779b97f4a7c15);
  stir_all<<<8, 128>>>(data, data + count * threads, T(~T() / 3));
  OK(hipDeviceSynchronize());
  for (int t = 0; t < threads; t++) stir(&expected[t], data + count * threads + t, T(~T() / 3));
  EXPECT(std::equal(expected.begin(), expected.end(), data));
  return 0;
}

// Each thread keeps 4 by 8 sums, and reads LDS by broadcasts, single words and fours.
__global__ void tiles(float* c, const float* a, const float* b, int depth) {
  __shared__ float left[8][side];
  __shared__ float4 right[8][side / 4];
  int x = threadIdx.x, y = threadIdx.y;
  float sums[8][4] = {};
  for (int first = 0; first < depth; first += 8) {
    for (int at = x; at < side; at += 16) left[y][at] = a[at * depth + first + y];
    right[y][x] = ((const float4*)b)[(first + y) * side / 4 + x];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 8; k++) {
      const float4 four = right[k][x];
      const float factors[4] = {four.x, four.y, four.z, four.w + left[k][x]};
      for (int i = 0; i < 8; i++)
        for (int j = 0; j < 4; j++) sums[i][j] += left[k][8 * y + i] * factors[j];
    }
    __syncthreads();
  }
  for (int i = 0; i < 8; i++)
    if (x != 5) ((float4*)c)[(8 * y + i) * side / 4 + x] = make_float4(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
}

int main() {
  if (try_stirring<unsigned>() || try_stirring<unsigned long>()) return 1;
  const int depth = 24;
  float *a, *b, *c;
  for (float** matrix : {&a, &b, &c}) OK(hipMallocManaged(matrix, 4 * side * side));
  // Small whole numbers add up exactly in any order.
  for (int at = 0; at < side * side; at++) a[at] = at * 7 % 23, b[at] = at * 5 % 19, c[at] = -1;
  tiles<<<1, dim3(16, 8)>>>(c, a, b, depth);
  OK(hipDeviceSynchronize());
  for (int row = 0; row < side; row++)
    for (int column = 0; column < side; column++) {
      float sum = 0;
      for (int k = 0; k < depth; k++) sum += a[row * depth + k] * (b[k * side + column] + (column % 4 == 3) * a[column / 4 * depth + k]);
      EXPECT(c[row * side + column] == (column / 4 == 5 ? -1 : sum));
    }
  puts("every sum is right");
}
