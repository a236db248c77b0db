// The program holds no code for the device: the launch is refused, and calls that need no code still work.
// gpus: gfx900
// rukh: --gpu gfx1030
// finding: no-binary
// prints: the launch was refused
#include "check.h"

__global__ void overwrite(int* out) { *out = 1; }

int main() {
  int *cell, value = 42;
  OK(hipMalloc(&cell, sizeof value));
  OK(hipMemcpy(cell, &value, sizeof value, hipMemcpyHostToDevice));
  overwrite<<<1, 1>>>(cell);
  EXPECT(hipGetLastError() == hipErrorNoBinaryForGpu);
  value = 0;
  OK(hipMemcpy(&value, cell, sizeof value, hipMemcpyDeviceToHost));
  EXPECT(value == 42);
  OK(hipFree(cell));
  puts("the launch was refused");
}
