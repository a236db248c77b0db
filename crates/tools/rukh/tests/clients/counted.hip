// Kernels whose counts follow from their text. Each is launched twice, as 3 workgroups of 128 threads.
#include "../programs/check.h"

__global__ void loop() {
  asm volatile("s_mov_b32 s20, 10\n 1: v_add_f32 v9, v9, v9\n s_sub_u32 s20, s20, 1\n s_cmp_lg_u32 s20, 0\n s_cbranch_scc1 1b" ::: "s20", "v9", "scc");
}

__global__ void quarter() {
  if (threadIdx.x % 4 == 0)
    asm volatile("v_mov_b32 v9, 1\n v_mov_b32 v9, 2" ::: "v9");
}

__global__ void strides(int* out) {
  __shared__ int cells[128 * 33];
  auto lds = (volatile __attribute__((address_space(3))) int*)cells;
  auto global = (volatile __attribute__((address_space(1))) int*)out;
  lds[threadIdx.x] = 1;
  lds[threadIdx.x * 2] = 2;
  lds[threadIdx.x * 32] = 3;
  lds[threadIdx.x * 33] = 4;
  global[threadIdx.x + 1] = 5;
  global[threadIdx.x * 2] = 6;
  atomicAdd(out + threadIdx.x * 32, 7);
}

int main() {
  int* out;
  OK(hipMalloc(&out, 128 * 32 * sizeof *out));
  for (int round = 0; round < 2; round++) {
    loop<<<3, 128>>>();
    quarter<<<3, 128>>>();
    strides<<<3, 128>>>(out);
  }
  OK(hipDeviceSynchronize());
}
