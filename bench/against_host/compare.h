// Times a kernel beside the same function on the host, in CPU seconds.
#pragma once
#include <hip/hip_runtime.h>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>

inline double cpu_seconds() { return double(clock()) / CLOCKS_PER_SEC; }

inline void require(bool truth, const char* what) {
  if (!truth) fprintf(stderr, "failed: %s\n", what), exit(1);
}

template <class T> T* shared_array(size_t count) {
  T* array;
  require(hipMallocManaged(&array, count * sizeof(T)) == hipSuccess, "allocating");
  return array;
}

// The best of as many rounds as fit into three seconds, which is long enough for the kernel to be compiled.
template <class Host, class Device> void compare(Host on_host, Device launch) {
  double host = INFINITY;
  double device = INFINITY;
  for (double begin = cpu_seconds(); cpu_seconds() - begin < 3;) {
    double start = cpu_seconds();
    on_host();
    double middle = cpu_seconds();
    launch();
    require(hipDeviceSynchronize() == hipSuccess, "the kernel");
    host = fmin(host, middle - start);
    device = fmin(device, cpu_seconds() - middle);
  }
  printf("host %.2f ms, rukh %.2f ms, ratio %.2f\n", host * 1e3, device * 1e3, host / device);
}
