// Runs five kernels that are each long enough to be compiled.
#include "../programs/check.h"

template <unsigned Factor> __global__ void stir(unsigned* value) {
  unsigned state = threadIdx.x;
  for (int round = 0; round < 1000000; round++) state = state * Factor + (state >> 3);
  value[threadIdx.x] = state;
}

int main() {
  unsigned* values;
  OK(hipMalloc(&values, 64 * 4));
  for (auto kernel : {stir<3>, stir<5>, stir<7>, stir<11>, stir<13>}) kernel<<<1, 64>>>(values);
  OK(hipDeviceSynchronize());
}
