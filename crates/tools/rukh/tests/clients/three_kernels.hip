// Runs one new kernel for each line of its input, and answers each line.
#include "../programs/check.h"

template <int N> __global__ void put(int* value) { *value = N; }

int main() {
  int* value;
  OK(hipHostMalloc(&value, 4));
  for (auto kernel : {put<1>, put<2>, put<3>}) {
    getchar();
    kernel<<<1, 1>>>(value);
    OK(hipDeviceSynchronize());
    printf("%d\n", *value), fflush(stdout);
  }
}
