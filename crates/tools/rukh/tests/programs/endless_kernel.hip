// A kernel that never ends stops neither another stream, nor a reset, nor the program's exit.
// gpus: gfx1030
// rukh: --threads 1
// prints: leaving it running
#include "check.h"

__global__ void endless(volatile int* rounds) { for (;;) ++*rounds; }
__global__ void mark(int* flag) { *flag = 1; }

int main() {
  for (int round = 0; round < 2; round++) {
    OK(hipDeviceReset());
    int* cells;
    hipStream_t urgent, idle;
    OK(hipHostMalloc(&cells, 8));
    cells[0] = cells[1] = 0;
    OK(hipStreamCreateWithPriority(&urgent, hipStreamNonBlocking, -1));
    OK(hipStreamCreateWithPriority(&idle, hipStreamNonBlocking, 1));
    endless<<<1000, 64, 0, urgent>>>(cells);
    OK(hipStreamWaitValue32(urgent, cells + 1, 2, hipStreamWaitValueEq, ~0u));
    while (!*static_cast<volatile int*>(cells)) {}
    mark<<<1, 1, 0, idle>>>(cells + 1);
    OK(hipStreamSynchronize(idle));
    EXPECT(cells[1] == 1 && hipStreamQuery(urgent) == hipErrorNotReady);
  }
  puts("leaving it running");
}
