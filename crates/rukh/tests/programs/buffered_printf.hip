// With a buffer, text comes when the kernel has ended, from constant formats and from others.
// gpus: gfx942
// cc: -mprintf-kind=buffered
// cc: -Xarch_device -Xclang=-mlink-builtin-bitcode -Xarch_device -Xclang=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode/opencl.bc
// cc: -Xarch_device -Xclang=-mlink-builtin-bitcode -Xarch_device -Xclang=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode/oclc_abi_version_500.bc
// prints: lane 2 has 2.50, a word and ffffffffff
// prints: made at run time: 7
#include "check.h"

__global__ void speak(const char* format) {
  printf("lane %d has %.2f, %s and %lx\n", int(threadIdx.x), 1.25 * threadIdx.x, "a word", 0xffffffffffl);
  printf(format, 7);
}

int main() {
  char* format;
  OK(hipHostMalloc(&format, 64));
  snprintf(format, 64, "made at run time: %%d\n");
  speak<<<1, 3>>>(format);
  OK(hipDeviceSynchronize());
}
