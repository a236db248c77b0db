// A gfx1030 binary on a gfx1031 card: the instruction set is the same, so it runs, and a note
// names the override that the real card would need.
// gpus: gfx1030
// rukh: --gpu gfx1031
// prints: HSA_OVERRIDE_GFX_VERSION=10.3.0
// prints: 1 + 2 = 3
#include "check.h"

__global__ void add(int* sum, int a, int b) { *sum = a + b; }

int main() {
  int *cell, sum = 0;
  OK(hipMalloc(&cell, sizeof sum));
  add<<<1, 1>>>(cell, 1, 2);
  OK(hipMemcpy(&sum, cell, sizeof sum, hipMemcpyDeviceToHost));
  printf("1 + 2 = %d\n", sum);
}
