// Nested loops that every lane leaves at its own time, by break, continue, goto and return.
// also: gfx950
// prints: every path is right
#include "check.h"

__host__ __device__ unsigned wander(unsigned seed) {
  unsigned x = seed * 2654435761u + 1, trail = 0;
  for (unsigned outer = 0; outer < 3 + seed % 17; outer++) {
    x ^= x << 13, x ^= x >> 17, x ^= x << 5;
    if (x % 5 == 0) continue;
    for (unsigned inner = x % 11; inner > 0; inner--) {
      if ((x >> inner) % 8 == 0) break;
      if ((x >> inner) % 3 == 0) continue;
      if ((x + inner) % 97 == 0) goto done;
      trail = trail * 31 + inner;
    }
    switch (x >> 29) {
      case 0: trail += 7; [[fallthrough]];
      case 1: trail ^= x; break;
      case 4: do trail = trail / 2 + outer; while (trail > 1000); break;
      case 6: if (outer > 6) return ~trail; continue;
      default: trail -= outer;
    }
    if (trail % 29 == 1) break;
  }
  trail += 12345;
done:
  return trail ^ seed;
}

__global__ void wander_all(unsigned* out) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = wander(i);
}

int main() {
  unsigned seen[4096], *out;
  OK(hipMalloc(&out, sizeof seen));
  wander_all<<<16, 256>>>(out);
  OK(hipMemcpy(seen, out, sizeof seen, hipMemcpyDeviceToHost));
  for (unsigned i = 0; i < 4096; i++) EXPECT(seen[i] == wander(i));
  puts("every path is right");
}
