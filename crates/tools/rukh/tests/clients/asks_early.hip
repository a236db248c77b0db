// A library that asks for the device before its kernels are registered, as ONNX Runtime's does.
#include <hip/hip_runtime.h>
#include <cstdio>

__global__ void kernel() {}

__attribute__((constructor(101))) static void ask() {
  hipDeviceProp_t properties;
  if (hipGetDeviceProperties(&properties, 0) == hipSuccess) puts(properties.gcnArchName);
}
