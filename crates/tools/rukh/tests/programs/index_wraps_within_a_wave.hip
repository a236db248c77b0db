// A 32-bit index that wraps in the middle of a wave goes 16 GiB back, and not on to the next element.
// rukh: --memory 17G
// prints: the index wrapped
#include "check.h"

__global__ void mark(unsigned* cells, unsigned first) {
  for (unsigned round = 0; round < 3; round++) cells[first - 40 + 20 * round + threadIdx.x] = 1 + round + first % 2;
}

// In the last round the index wraps from the third row to the fourth, which so reads the first cells.
__global__ void add_rows(unsigned* sums, const unsigned* cells, unsigned first, unsigned pitch, unsigned rounds) {
  unsigned sum = 0;
#pragma nounroll
  for (unsigned round = 1; round <= rounds; round++) sum += cells[first + round * pitch + threadIdx.y * pitch + threadIdx.x];
  sums[threadIdx.y * 16 + threadIdx.x] = sum;
}

int main() {
  const size_t count = (1ul << 32) + 1024;
  unsigned *cells, low[64], high[64];
  OK(hipMalloc(&cells, count * sizeof(unsigned)));
  mark<<<1, 64>>>(cells, -50);
  OK(hipMemcpy(low, cells, sizeof low, hipMemcpyDeviceToHost));
  OK(hipMemcpy(high, cells + (1ul << 32) - 1, sizeof high, hipMemcpyDeviceToHost));
  EXPECT(high[0] == 3 && high[1] == 0 && low[0] == 3 && low[13] == 3 && low[14] == 0);

  add_rows<<<1, dim3(16, 4)>>>(cells + 1000, cells, -7 * 512, 512, 4);
  OK(hipMemcpy(low, cells + 1000, sizeof low, hipMemcpyDeviceToHost));
  for (int at = 0; at < 64; at++) EXPECT(low[at] == (at >= 48 && at < 48 + 14 ? 3 : 0));
  puts("the index wrapped");
}
