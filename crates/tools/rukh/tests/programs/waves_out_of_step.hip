// Between barriers, waves end early, run for long, call a function, and read past both ends of shared memory.
// widths: 256 512
// also: gfx1201 gfx942
#include "check.h"

const int threads = 256, rounds = 700;

__host__ __device__ __attribute__((noinline)) unsigned stir(unsigned value, int times) {
  for (int i = 0; i < times; i++) value = value * 1664525 + 1013904223;
  return value;
}

__host__ __device__ unsigned step(unsigned own, unsigned other, int thread, int round, bool calls) {
  if (round == 600 && thread / 64 == 1)
    for (int i = 0; i < 40000; i++) own = (own ^ own >> 3) * 5 + i;
  return (calls && round == 650 && thread / 64 == 2 ? stir(own, 3) : own) + 3 * other;
}

template <bool calls> __global__ void exchange(unsigned* out) {
  __shared__ unsigned cells[threads];
  int thread = threadIdx.x;
  unsigned own = thread;
  for (int round = 0; round < rounds; round++) {
    cells[thread] = own;
    __syncthreads();
    if (round == 5 && thread >= 192) return;
    own = step(own, cells[(thread + 65) % 192], thread, round, calls);
    __syncthreads();
  }
  out[thread] = own;
}

// The manuals promise 0 for a read outside the workgroup's share.
__global__ void shifted(unsigned* out, int shift) {
  extern __shared__ unsigned cells[];
  cells[threadIdx.x] = threadIdx.x + 1;
  __syncthreads();
  out[threadIdx.x] = cells[int(threadIdx.x) + shift];
}

int main() {
  unsigned* out;
  OK(hipMallocManaged(&out, threads * sizeof *out));
  for (bool calls : {false, true}) {
    (calls ? exchange<true> : exchange<false>)<<<1, threads>>>(out);
    OK(hipDeviceSynchronize());
    unsigned cells[192], next[192];
    for (int thread = 0; thread < 192; thread++) cells[thread] = thread;
    for (int round = 0; round < rounds; round++) {
      for (int thread = 0; thread < 192; thread++) next[thread] = step(cells[thread], cells[(thread + 65) % 192], thread, round, calls);
      std::copy_n(next, 192, cells);
    }
    EXPECT(std::equal(cells, cells + 192, out));
  }
  for (int size : {256, 128})
    for (int shift : {-5000, -257, -256, -70, -1, 0, 3, 200, 257, 5000}) {
      shifted<<<1, size, size * sizeof *out>>>(out, shift);
      OK(hipDeviceSynchronize());
      for (int at = 0; at < size; at++) EXPECT(out[at] == (at + shift >= 0 && at + shift < size ? at + shift + 1 : 0));
    }
}
