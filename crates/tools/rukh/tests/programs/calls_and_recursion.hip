// Real calls: recursion to a depth that differs by lane, and one pointer parameter fed stack, shared and global memory.
// also: gfx1201 gfx701
// prints: calls return right
#include "check.h"
#define CALLED __host__ __device__ __attribute__((noinline))

CALLED void mix_into(unsigned* cell, unsigned value) { *cell = *cell * 33 + value; }

CALLED unsigned tree(unsigned depth, unsigned label) {
  if (depth < 2) return label + depth;
  unsigned local = tree(depth - 1, label * 3);
  mix_into(&local, tree(depth - 2, label + 1));
  return local ^ depth;
}

__global__ void call(unsigned* out) {
  __shared__ unsigned row[128];
  unsigned t = threadIdx.x, i = blockIdx.x * 128 + t;
  row[t] = t;
  out[i] = i;
  mix_into(t % 2 ? &row[t] : &out[i], tree(i % 9, i));
  mix_into(&out[i], row[t]);
}

int main() {
  unsigned seen[384], *out;
  OK(hipMalloc(&out, sizeof seen));
  call<<<3, 128>>>(out);
  OK(hipMemcpy(seen, out, sizeof seen, hipMemcpyDeviceToHost));
  for (unsigned i = 0; i < 384; i++) {
    unsigned shared = i % 128, global = i;
    mix_into(i % 2 ? &shared : &global, tree(i % 9, i));
    mix_into(&global, shared);
    EXPECT(seen[i] == global);
  }
  puts("calls return right");
}
