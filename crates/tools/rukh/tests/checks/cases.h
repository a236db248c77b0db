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

// The null stream does not wait for it.
inline hipStream_t new_stream() {
  hipStream_t stream;
  MUST(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking) == hipSuccess);
  return stream;
}

__device__ inline unsigned id() { return blockIdx.x * blockDim.x + threadIdx.x; }

#if defined __GFX12__
#define LOAD "flat_load_b32"
#define STORE "flat_store_b32"
#define READ_LDS "ds_load_b32"
#define LOAD_SCALAR "s_load_b32"
#define WAIT_VECTOR(count) "s_wait_loadcnt " #count "\n"
#define WAIT_SCALAR(count) "s_wait_kmcnt " #count "\n"
#define WAIT "s_wait_loadcnt_dscnt 0\ns_wait_kmcnt 0"
#else
#define LOAD "flat_load_dword"
#define STORE "flat_store_dword"
#define READ_LDS "ds_read_b32"
#define LOAD_SCALAR "s_load_dword"
#define WAIT_VECTOR(count) "s_waitcnt vmcnt(" #count ")\n"
#define WAIT_SCALAR(count) "s_waitcnt lgkmcnt(" #count ")\n"
#define WAIT "s_waitcnt vmcnt(0) lgkmcnt(0)"
#endif
// Before gfx10, a store counts among the loads.
#if defined __GFX9__ || defined __gfx803__ || defined __gfx900__ || defined __gfx90a__
#define WAIT_FOR_LOAD_BEFORE_STORE WAIT_VECTOR(1)
#define WAIT_TOO_LITTLE WAIT_VECTOR(2)
#else
#define WAIT_FOR_LOAD_BEFORE_STORE WAIT_VECTOR(0)
#define WAIT_TOO_LITTLE WAIT_VECTOR(1)
#endif

// Each four lanes multiply their own values.
__device__ inline float small_product(float a, float b) {
#if defined __gfx90a__ || defined __gfx942__
  return __builtin_amdgcn_mfma_f32_4x4x1f32(a, b, {}, 0, 0, 0)[0];
#else
  return __shfl(a, 0, 4) * b;
#endif
}

int main(int, char** arguments) {
  cases.at(arguments[1])();
  puts(hipGetErrorName(hipDeviceSynchronize()));
}
