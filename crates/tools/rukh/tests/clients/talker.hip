// Prints without end.
#include <hip/hip_runtime.h>

__global__ void größe(int*) {
  for (;;) printf("more\n");
}

int main() {
  größe<<<1, 64>>>(nullptr);
  return hipDeviceSynchronize();
}
