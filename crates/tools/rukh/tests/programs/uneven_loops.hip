// Loops in which each thread walks a stretch of its own, which the JIT may run one lane at a time.
// gpus: gfx900 gfx1030
// widths: 256 512
#include <vector>
#include "check.h"

template <class T> __host__ __device__ T weighted(const int* start, const int* column, const T* value, const T* x, int row) {
  T sum = 1;
#pragma unroll 1
  for (int j = start[row]; j < start[row + 1]; j++) sum = value[j] * x[column[j]] - sum;
  return sum;
}

// Two results, bytes, and an end that depends on what was read.
__host__ __device__ unsigned hash_until_zero(const unsigned char* text) {
  unsigned hash = 7, length = 0;
  for (; *text; text++) hash = hash * 31 + *text, length += *text > 100;
  return hash ^ length << 20;
}

template <class T> __global__ void walk(T* out, unsigned* hashes, const int* start, const int* column, const T* value, const T* x, const unsigned char* text, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows || row % 7 == 3) return;
  out[row] = weighted(start, column, value, x, row);
  hashes[row] = hash_until_zero(text + start[row]);
}

__global__ void walk_too_far(int* out, const int* start, const int* value) {
  int sum = 0;
#pragma unroll 1
  for (int j = start[blockIdx.x * 64 + threadIdx.x]; j < start[blockIdx.x * 64 + threadIdx.x + 1]; j++) sum += value[j];  // finding: out-of-bounds
  out[threadIdx.x] = sum;
}

template <class T> T* managed(size_t count) {
  T* values;
  return hipMallocManaged(&values, count * sizeof(T)) ? nullptr : values;
}

template <class T> int check() {
  const int rows = 3001;
  int* start = managed<int>(rows + 1);
  // Some rows are empty, and one is too long to be walked in one go.
  start[0] = 0;
  for (int row = 0; row < rows; row++) start[row + 1] = start[row] + (row == 2000 ? 200000 : rand() % 19);
  const int size = start[rows];
  auto column = managed<int>(size);
  auto value = managed<T>(size), x = managed<T>(rows), out = managed<T>(rows);
  auto text = managed<unsigned char>(size + 1);
  auto hashes = managed<unsigned>(rows);
  for (int j = 0; j < size; j++) column[j] = rand() % rows, value[j] = rand() % 5, text[j] = rand() % 13 ? rand() : 0;
  for (int row = 0; row < rows; row++) x[row] = rand() % 9, out[row] = hashes[row] = 0;
  text[size] = 0;
  walk<<<(rows + 127) / 128, 128>>>(out, hashes, start, column, value, x, text, rows);
  OK(hipDeviceSynchronize());
  for (int row = 0; row < rows; row++) {
    EXPECT(out[row] == (row % 7 == 3 ? 0 : weighted(start, column, value, x, row)));
    EXPECT(hashes[row] == (row % 7 == 3 ? 0 : hash_until_zero(text + start[row])));
  }
  return 0;
}

int main() {
  EXPECT(check<float>() == 0 && check<long>() == 0);
  int *start = managed<int>(64 * 64 + 1), *value = managed<int>(4096);
  for (int row = 0; row <= 64 * 64; row++) start[row] = row < 64 * 64 ? row : 5000;
  walk_too_far<<<64, 64>>>(managed<int>(64), start, value);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
  puts("the sums are right");
}
// prints: the sums are right
