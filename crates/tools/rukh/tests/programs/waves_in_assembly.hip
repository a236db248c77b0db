// The JIT may run two waves of 32 lanes as one. Assembly can see what a wave does as a whole, and must still get it
// right.
// gpus: gfx1030
// prints: each wave went its own way
#include "check.h"

const int threads = 64;
const int wave = 32;

// Stores whether the wave had a thread below the limit.
__global__ void records_a_skip(int* out, unsigned limit) {
  int has_run;
  int saved;
  asm volatile(
      "s_mov_b32 %0, 0\n"
      "v_cmp_gt_u32 vcc_lo, %2, %3\n"
      "s_and_saveexec_b32 %1, vcc_lo\n"
      "s_cbranch_execz 1f\n"
      "s_mov_b32 %0, 1\n"
      "1: s_mov_b32 exec_lo, %1"
      : "=&s"(has_run), "=&s"(saved)
      : "s"(limit), "v"(unsigned(threadIdx.x))
      : "vcc", "scc");
  out[threadIdx.x] = has_run;
}

// Stores how many iterations the wave took until its last thread had left.
__global__ void counts_iterations(int* out, unsigned) {
  int count;
  int saved;
  asm volatile(
      "s_mov_b32 %0, 0\n"
      "s_mov_b32 %1, exec_lo\n"
      "1: s_add_u32 %0, %0, 1\n"
      "v_cmpx_le_u32 %0, %2\n"
      "s_cbranch_execnz 1b\n"
      "s_mov_b32 exec_lo, %1"
      : "=&s"(count), "=&s"(saved)
      : "v"(unsigned(threadIdx.x))
      : "vcc", "scc");
  out[threadIdx.x] = count;
}

// Four lanes load their wave's word, and all get it from the first.
__global__ void spreads_a_word(int* out, unsigned) {
  int* source = out + threads + threadIdx.x / wave;
  int word;
  int loaded;
  asm volatile(
      "s_mov_b32 exec_lo, 15\n"
      "global_load_dword %1, %2, off\n"
      "s_mov_b32 exec_lo, -1\n"
      "s_waitcnt vmcnt(0)\n"
      "v_readlane_b32 %0, %1, 0"
      : "=s"(word), "=&v"(loaded)
      : "v"(source)
      : "memory");
  out[threadIdx.x] = word;
}

int check(void (*kernel)(int*, unsigned), int in_first_wave, int in_second_wave) {
  int* out;
  OK(hipHostMalloc(&out, (threads + 2) * sizeof *out));
  out[threads] = 70;
  out[threads + 1] = 71;
  kernel<<<1, threads>>>(out, 5);
  OK(hipDeviceSynchronize());
  for (int t = 0; t < threads; t++) EXPECT(out[t] == (t < wave ? in_first_wave : in_second_wave));
  return 0;
}

int main() {
  EXPECT(check(records_a_skip, 1, 0) == 0);
  EXPECT(check(counts_iterations, wave, 2 * wave) == 0);
  EXPECT(check(spreads_a_word, 70, 71) == 0);
  puts("each wave went its own way");
}
