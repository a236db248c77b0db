// Each thread keeps about 6 KB of private arrays of 1, 2, 4 and 8 byte elements, indexed by data.
// also: gfx1100 gfx942
// prints: private memory is private
#include "check.h"

__host__ __device__ unsigned long long stir(unsigned seed) {
  signed char bytes[301];
  short shorts[203];
  unsigned words[1100];
  unsigned long long longs[97];
  for (unsigned i = 0; i < 301; i++) bytes[i] = seed + i * 7;
  for (unsigned i = 0; i < 203; i++) shorts[i] = seed * 501 - i * 333;
  for (unsigned i = 0; i < 1100; i++) words[i] = seed * 40503 + i * i;
  for (unsigned i = 0; i < 97; i++) longs[i] = (seed + i) * 0x9e3779b97f4a7c15;
  unsigned long long x = seed;
  for (int step = 0; step < 200; step++) {
    unsigned r = x >> 20;
    x = x * 6364136223846793005 + bytes[r % 301] + shorts[r % 203] + words[r % 1100] + longs[r % 97];
    bytes[(r >> 3) % 301] = x >> 8;
    shorts[(r >> 4) % 203] = x >> 16;
    words[(r >> 5) % 1100] = x >> 24;
    longs[(r >> 6) % 97] = x;
  }
  return x;
}

__global__ void stir_all(unsigned long long* out) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = stir(i);
}

int main() {
  unsigned long long seen[6 * 192], *out;
  OK(hipMalloc(&out, sizeof seen));
  stir_all<<<6, 192>>>(out);
  OK(hipMemcpy(seen, out, sizeof seen, hipMemcpyDeviceToHost));
  for (unsigned i = 0; i < 6 * 192; i++) EXPECT(seen[i] == stir(i));
  puts("private memory is private");
}
