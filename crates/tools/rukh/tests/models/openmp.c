// Target regions run on the device, and not on the host in its place.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#define EXPECT(truth) if (!(truth)) return printf("line %d: not true: %s\n", __LINE__, #truth), 1
#ifdef UNIFIED
#pragma omp requires unified_shared_memory
#endif

enum { COUNT = 1 << 14 };

int main(void) {
  int is_on_host = 1;
#pragma omp target map(from : is_on_host)
  {
    is_on_host = omp_is_initial_device();
// Debian's clang has no C library for the device.
#ifndef __clang__
    printf("the device prints %d\n", 42);
#endif
  }
  EXPECT(!is_on_host);

  // The second region waits for the first, and the host for neither.
  int *values = malloc(COUNT * sizeof *values);
  long sum = 0;
  int largest = 0;
#pragma omp target teams distribute parallel for map(from : values[ : COUNT]) nowait depend(out : values)
  for (int at = 0; at < COUNT; at++) values[at] = 3 * at;
#pragma omp target teams distribute parallel for map(to : values[ : COUNT]) nowait depend(in : values) \
    reduction(+ : sum) reduction(max : largest) map(sum, largest)
  for (int at = 0; at < COUNT; at++) {
    sum += values[at];
    largest = values[at] > largest ? values[at] : largest;
  }
#pragma omp taskwait
  EXPECT(sum == 3L * COUNT * (COUNT - 1) / 2 && largest == 3 * (COUNT - 1));

#ifdef UNIFIED
  // Nothing maps it.
#pragma omp target
  values[5] += values[6];
  EXPECT(values[5] == 33);
#endif
  puts("offload is right");
}
