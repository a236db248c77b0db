// The JIT may run two waves of 32 lanes as one. These kernels can tell the two apart, each in another way.
// gpus: gfx1030
// also: gfx1201 gfx1100
// prints: each wave kept to itself
#include "check.h"

const int threads = 128, wave = 32;

__global__ void any_lane(int* out, int lucky) {
  int value = 1;
  if (__any(threadIdx.x == lucky)) value = out[threads] + 2;
  out[threadIdx.x] = value;
}

__global__ void until_all_agree(int* out) {
  int rounds = 0;
  while (!__all(rounds > threadIdx.x)) rounds++;
  out[threadIdx.x] = rounds;
}

__global__ void count_lanes(int* out) { out[threadIdx.x] = __popcll(__ballot(threadIdx.x < 40)); }

// The condition is the same in all of a wave's lanes, but the compiler does not know that.
__global__ void by_row(int* out, int rows) {
  int value = 7;
  if (threadIdx.y < rows) value = out[threads] + threadIdx.x;
  out[threadIdx.y * wave + threadIdx.x] = value;
}

__global__ void waits_for_its_neighbour(int* out) {
  __shared__ volatile int flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  int seen = 5;
  if (threadIdx.x < wave) while ((seen = flag) == 0) {}
  if (threadIdx.x == wave) flag = 5;
  out[threadIdx.x] = seen;
}

__global__ void meets_at_other_barriers(int* out) {
  __shared__ int box[threads];
  box[threadIdx.x] = 0;
  __syncthreads();
  if (threadIdx.x / wave % 2 == 0) {
    __syncthreads();
    out[threadIdx.x] = box[threadIdx.x + wave];
  } else {
    box[threadIdx.x] = threadIdx.x;
    __syncthreads();
  }
}

// This one cannot, and its two waves leave the loop at different times.
__global__ void uneven(int* out, int first) {
  int sum = 0, i = first;
  for (; i < threadIdx.x * 300; i++) sum = sum * 3 + i;
  out[threadIdx.x] = sum ^ i;
}

int* out;

template <class F> bool gives(F expected) {
  bool all = hipDeviceSynchronize() == hipSuccess;
  for (int t = 0; t < threads; t++) all &= out[t] == expected(t), out[t] = 0;
  return all;
}

int main() {
  OK(hipHostMalloc(&out, 4096));
  memset(out, 0, 4096);
  any_lane<<<1, threads>>>(out, 40);
  EXPECT(gives([](int t) { return t / wave == 1 ? 2 : 1; }));
  until_all_agree<<<1, threads>>>(out);
  EXPECT(gives([](int t) { return (t / wave + 1) * wave; }));
  count_lanes<<<1, threads>>>(out);
  EXPECT(gives([](int t) { return t < wave ? wave : t < 2 * wave ? 8 : 0; }));
  by_row<<<1, dim3(wave, 4)>>>(out, 1);
  EXPECT(gives([](int t) { return t < wave ? t : 7; }));
  waits_for_its_neighbour<<<1, threads>>>(out);
  EXPECT(gives([](int) { return 5; }));
  meets_at_other_barriers<<<1, threads>>>(out);
  EXPECT(gives([](int t) { return t / wave % 2 ? 0 : t + wave; }));
  uneven<<<1, threads>>>(out, 2);
  EXPECT(gives([](int t) {
    unsigned sum = 0, i = 2;
    for (; i < t * 300; i++) sum = sum * 3 + i;
    return int(sum ^ i);
  }));
  puts("each wave kept to itself");
}
