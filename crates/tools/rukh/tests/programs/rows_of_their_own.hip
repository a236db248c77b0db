// Each thread reads along a row of its own, which the JIT does several elements at a time.
// gpus: gfx900 gfx1030
// cc: -std=c++17
// widths: 256 512
// prints: the rows are right
#include <vector>
#include "check.h"

// Changes the row between two readings, and skips elements in some lanes.
template <class T> __host__ __device__ unsigned long twice(T* all, int row, int width, int same) {
  unsigned long sum = 0;
#pragma unroll 1
  for (int pass = 0; pass < 2; pass++) {
#pragma unroll 1
    for (int i = 0; i < width; i++)
      if (i % 5 != row % 7 || i > same) sum = sum * 3 + all[row * width + i];
    all[row * width + 1] += sum;
  }
  return sum;
}

// Reads what the round before has written.
template <class T> __host__ __device__ unsigned long running(T* all, int row, int width, int same) {
  unsigned long sum = 0;
#pragma unroll 1
  for (int i = 1; i < width; i++) sum += all[row * width + i - 1], all[row * width + i + (same < 0)] = sum;
  return sum;
}

template <class T> __global__ void read_rows(unsigned long* out, T* all, int width, int same) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned long first = twice(all, row, width, same);
  out[row] = first ^ running(all, row, width, same);
}

__global__ void one_row_too_many(int* out, const int* all, int width) {
  int sum = 0;
#pragma unroll 1
  for (int i = 0; i < width; i++) sum += all[threadIdx.x * width + i];  // finding: out-of-bounds
  out[threadIdx.x] = sum;
}

// The last row ends where the allocation's last page does.
template <class T> int check(int rows, int width) {
  std::vector<T> all(rows * width);
  for (auto& element : all) element = rand() * 2654435761ul;
  const size_t bytes = all.size() * sizeof(T), pages = (bytes + 4095) / 4096 * 4096;
  char* memory;
  unsigned long* out;
  OK(hipMalloc(&memory, pages));
  OK(hipHostMalloc(&out, rows * sizeof *out));
  OK(hipMemcpy(memory + pages - bytes, all.data(), bytes, hipMemcpyHostToDevice));
  read_rows<<<rows / 64, 64>>>(out, reinterpret_cast<T*>(memory + pages - bytes), width, 11);
  OK(hipDeviceSynchronize());
  for (int row = 0; row < rows; row++) {
    unsigned long first = twice(all.data(), row, width, 11);
    EXPECT(out[row] == (first ^ running(all.data(), row, width, 11)));
  }
  return 0;
}

int main() {
  for (auto [rows, width] : {std::pair{192, 3}, {192, 45}, {64, 17000}}) {
    EXPECT(check<unsigned char>(rows, width) == 0 && check<short>(rows, width) == 0);
    EXPECT(check<unsigned>(rows, width) == 0 && check<unsigned long>(rows, width) == 0);
  }
  int* all;
  OK(hipMalloc(&all, 4 * 4096));
  one_row_too_many<<<1, 64>>>(all, all + 1, 64);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
  puts("the rows are right");
}
