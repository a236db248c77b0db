// Every atomic operation, on global and on shared memory, with results that no order of threads can change.
// also: gfx1201 gfx942 gfx1100 gfx701
// prints: atomics add up
#include "check.h"

struct Cells {
  unsigned long long wide_sum, wide_max;
  double double_sum;
  float float_sum;
  int sum, difference, low, high;
  unsigned unsigned_high, all, any, parity, up, down, swapped, swapped_out, compared;
};
__host__ __device__ Cells fresh() { return {0, 0, 0, 0, 0, 0, 0, 0, 0, ~0u, 0, 0, 0, 0, 0, 0, 0}; }

__device__ void apply(Cells* c, unsigned i) {
  atomicAdd(&c->wide_sum, 0xffffffffull), atomicMax(&c->wide_max, (i + 1ull) << 32 | (5000 - i));
  atomicAdd(&c->double_sum, 0.25), atomicAdd(&c->float_sum, 0.5f);
  atomicAdd(&c->sum, int(i)), atomicSub(&c->difference, 3);
  atomicMin(&c->low, int(i) - 100), atomicMax(&c->high, int(i) - 100), atomicMax(&c->unsigned_high, i - 100);
  atomicAnd(&c->all, ~(1u << i % 20)), atomicOr(&c->any, 1u << i % 24), atomicXor(&c->parity, i + 1);
  // HIP 5.2's `atomicInc` names an intrinsic that newer compilers lack.
  __builtin_amdgcn_atomic_inc32(&c->up, 6, __ATOMIC_RELAXED, "agent");
  __builtin_amdgcn_atomic_dec32(&c->down, 6, __ATOMIC_RELAXED, "agent");
  atomicAdd(&c->swapped_out, atomicExch(&c->swapped, i));
  for (unsigned guess = 0, old; (old = atomicCAS(&c->compared, guess, guess + 2)) != guess;) guess = old;
}

// cells[0] collects the whole grid; each workgroup copies its shared cells to the entries after it.
__global__ void hammer(Cells* cells) {
  __shared__ Cells shared;
  if (threadIdx.x == 0) shared = fresh();
  __syncthreads();
  apply(&shared, threadIdx.x);
  apply(cells, blockIdx.x * blockDim.x + threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0) cells[1 + blockIdx.x] = shared;
}

int check(const Cells& c, int n) {  // n is a multiple of 4, so the xor of 1..n is n.
  EXPECT(c.wide_sum == 0xffffffffull * n && c.wide_max == (1ull * n << 32 | (5001 - n)));
  EXPECT(c.double_sum == n * 0.25 && c.float_sum == n * 0.5f);
  EXPECT(c.sum == n * (n - 1) / 2 && c.difference == -3 * n);
  EXPECT(c.low == -100 && c.high == n - 101 && c.unsigned_high == ~0u);
  EXPECT(c.all == 0xfff00000 && c.any == 0xffffff && c.parity == n);
  EXPECT(c.up == n % 7 && c.down == (7 - n % 7) % 7);
  EXPECT(c.swapped + c.swapped_out == n * (n - 1) / 2 && c.compared == 2 * n);
  return 0;
}

int main() {
  Cells seen[5] = {fresh()}, *cells;
  OK(hipMalloc(&cells, sizeof seen));
  OK(hipMemcpy(cells, seen, sizeof seen, hipMemcpyHostToDevice));
  hammer<<<4, 192>>>(cells);
  OK(hipMemcpy(seen, cells, sizeof seen, hipMemcpyDeviceToHost));
  for (int i = 0; i < 5; i++) EXPECT(check(seen[i], i ? 192 : 4 * 192) == 0);
  puts("atomics add up");
}
