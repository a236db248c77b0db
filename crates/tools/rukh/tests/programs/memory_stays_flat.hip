// Launches that are never waited for, and allocations that are freed, do not make the process grow.
// gpus: gfx90a
// prints: memory stayed flat
#include <cstdlib>
#include <fstream>
#include <string>
#include "check.h"

__global__ void count(int* launches) { ++*launches; }

long peak_kib() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {}
  long kib;
  return status >> kib, kib;
}

int main(int argc, char** argv) {
  const int warm_up = 30000, rounds = argc > 1 ? atoi(argv[1]) : 150000;
  int* launches;
  OK(hipHostMalloc(&launches, 4));
  *launches = 0;
  long peaks[2];
  for (int at = 0; at < 2; at++) {
    for (int round = 0; round < (at ? rounds : warm_up); round++) count<<<1, 1>>>(launches);
    for (int round = 0; round < (at ? rounds : warm_up); round++) {
      void* block;
      OK(hipMalloc(&block, 1 + round % 9000));
      OK(hipFree(block));
    }
    peaks[at] = peak_kib();
  }
  printf("peak: %ld KiB after %d of each, %ld KiB after %d more\n", peaks[0], warm_up, peaks[1], rounds);
  // A full queue takes about 6 MiB, and the warm-up need not have filled it.
  EXPECT(*launches == warm_up + rounds && peaks[1] - peaks[0] < 10 << 10);
  puts("memory stayed flat");
}
