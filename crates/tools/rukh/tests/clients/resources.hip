// Kernels that are short of one resource each. It needs no header.
#define KERNEL(threads) extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, threads))) void

KERNEL(256) plain(float* out, char factor, double offset) { *out = *out * factor + offset; }

KERNEL(256) many_registers() { asm volatile("" ::: "v199"); }

KERNEL(256) much_lds(int* out) {
  __attribute__((shared)) volatile int cells[8192];
  cells[*out] = 1;
  *out = cells[5];
}

KERNEL(1024) spilling(volatile float* data) {
  float kept[300];
#pragma unroll
  for (int i = 0; i < 300; i++) kept[i] = data[i];
#pragma unroll
  for (int i = 0; i < 300; i++) data[i] = kept[299 - i];
}

KERNEL(64) halting() { asm volatile("s_sethalt 1"); }
