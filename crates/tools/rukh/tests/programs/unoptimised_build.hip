// A tiled matrix product built with -O0, where every variable lives on the stack and registers are spilled.
// cc: -O0
// also: gfx950 gfx1100
// prints: the product is right
#include "check.h"

const int tile = 12, n = 20;

struct Matrix {
  int* cells;
  __device__ int at(int row, int column) const { return row < n && column < n ? cells[row * n + column] : 0; }
};

__global__ void multiply(Matrix product, Matrix a, Matrix b) {
  __shared__ int left[tile][tile], right[tile][tile];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * tile + y, column = blockIdx.x * tile + x, sum = 0;
  for (int start = 0; start < n; start += tile) {
    left[y][x] = a.at(row, start + x);
    right[y][x] = b.at(start + y, column);
    __syncthreads();
    for (int k = 0; k < tile; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < n && column < n) product.cells[row * n + column] = sum;
}

int main() {
  int a[n * n], b[n * n], seen[n * n];
  for (int i = 0; i < n * n; i++) a[i] = i % 13 - 6, b[i] = i % 17 - 3;
  Matrix a_d, b_d, product;
  for (Matrix* matrix : {&a_d, &b_d, &product}) OK(hipMalloc(&matrix->cells, sizeof a));
  OK(hipMemcpy(a_d.cells, a, sizeof a, hipMemcpyHostToDevice));
  OK(hipMemcpy(b_d.cells, b, sizeof b, hipMemcpyHostToDevice));
  multiply<<<dim3(2, 2), dim3(tile, tile)>>>(product, a_d, b_d);
  OK(hipMemcpy(seen, product.cells, sizeof seen, hipMemcpyDeviceToHost));
  for (int i = 0; i < n * n; i++) {
    int sum = 0;
    for (int k = 0; k < n; k++) sum += a[i / n * n + k] * b[k * n + i % n];
    EXPECT(seen[i] == sum);
  }
  puts("the product is right");
}
