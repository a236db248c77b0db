// A program of small cases, each run by its name.
#pragma once
#include <hip/hip_runtime.h>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

inline std::map<std::string, void (*)()> cases;
#define CASE(name) \
  static void name##_case(); \
  static auto name##_entry = cases[#name] = name##_case; \
  static void name##_case()
#define MUST(truth) if (!(truth)) printf("line %d: not true: %s\n", __LINE__, #truth), exit(1)

template <class T> T* unwritten(size_t count) {
  T* memory;
  MUST(hipMalloc(&memory, count * sizeof(T)) == hipSuccess);
  return memory;
}

template <class T> T* zeros(size_t count) {
  T* memory = unwritten<T>(count);
  MUST(hipMemset(memory, 0, count * sizeof(T)) == hipSuccess);
  return memory;
}

template <class T> T fetch(const T* from) {
  T value;
  MUST(hipMemcpy(&value, from, sizeof value, hipMemcpyDeviceToHost) == hipSuccess);
  return value;
}

__device__ inline unsigned id() { return blockIdx.x * blockDim.x + threadIdx.x; }

int main(int, char** arguments) {
  cases.at(arguments[1])();
  puts(hipGetErrorName(hipDeviceSynchronize()));
}
