// What rocBLAS and hipBLAS promise besides their arithmetic: statuses, what each soname says, and workspaces.
#include "blas_model.h"
#include <atomic>
#include <cstring>

// Only such a device has gemm_ex3. It must be chosen before the first call.
const int gpu_is_chosen = setenv("RUKH_GPU", "gfx942", true);
const Library rocblas = "librocblas.so.5";
const Library hipblas = "libhipblas.so.3";
const float one = 1;
const float zero = 0;
enum { NOT_IMPLEMENTED = 2, INVALID_POINTER, INVALID_SIZE, MEMORY_ERROR, INTERNAL_ERROR };
enum { MISMATCH = 8, INCREASED, UNCHANGED, INVALID_VALUE };
enum { HIP_INVALID_VALUE = 3, HIP_NOT_SUPPORTED = 7, HIP_NULL_HANDLE = 9, HIP_INVALID_ENUM };

template <class... Words> int call(const Library &library, const char *name, Words... words) {
  return library.call(name, {(long)library.handle, (long)words...});
}

void statuses() {
  Buffer<float> memory(Floats(16, 1));
  float *a = memory;
  const int FULL = 123;
  // An enumeration comes before a size, a size before a quick return, and that before a pointer.
  EXPECT(call(rocblas, "rocblas_ssymv", FULL, -1, 0, 0, 0, 0, 0, 0, 0, 0) == INVALID_VALUE);
  EXPECT(call(rocblas, "rocblas_ssymv", UPPER, 0, 0, 0, 0, 0, 1, 0, 0, 1) == INVALID_SIZE);
  EXPECT(call(rocblas, "rocblas_ssymv", UPPER, 0, 0, 0, 1, 0, 0, 0, 0, 1) == INVALID_SIZE);
  OK(call(rocblas, "rocblas_ssymv", UPPER, 0, 0, 0, 1, 0, 1, 0, 0, 1));
  EXPECT(call(rocblas, "rocblas_ssymv", UPPER, 2, &one, 0, 2, a, 1, &one, a, 1) == INVALID_POINTER);
  OK(call(rocblas, "rocblas_ssymv", UPPER, 2, &zero, 0, 2, 0, 1, &one, 0, 1));
  EXPECT(call(rocblas, "rocblas_cherk", UPPER, TRANSPOSE, -1, 1, &one, a, 1, &one, a, 1) == INVALID_VALUE);
  EXPECT(call(rocblas, "rocblas_csyrk", UPPER, CONJUGATE, 1, 1, &one, a, 1, &one, a, 1) == INVALID_VALUE);
  EXPECT(call(rocblas, "rocblas_stbsv", UPPER, NONE, UNIT, 2, 2, a, 2, a, 1) == INVALID_SIZE);
  EXPECT(call(rocblas, "rocblas_strmm", LEFT, UPPER, NONE, UNIT, 1, 1, &one, a, 1, a, 1, a, 2) == INVALID_VALUE);
  EXPECT(call(rocblas, "rocblas_sger_batched", 1, 1, &one, a, 1, a, 1, a, 1, -1) == INVALID_SIZE);
  OK(call(rocblas, "rocblas_sswap_batched", 1, 0, 1, 0, 1, -1));
  EXPECT(call(rocblas, "rocblas_scal_ex", 1, &one, 151, a, 152, 1, 151) == NOT_IMPLEMENTED);
  // Only a wide function sees the upper half of a size.
  EXPECT(call(rocblas, "rocblas_sscal_64", 1L << 32 | 1, &zero, a, 1) == INVALID_SIZE);
  EXPECT(call(rocblas, "rocblas_sspr_64", UPPER, 1L << 40, &one, a, 1, a) == INVALID_SIZE);
  EXPECT(call(rocblas, "rocblas_ssbmv_batched_64", UPPER, 1L << 31, 0, &one, a, 1, a, 1, &one, a, 1, 1) ==
         INVALID_SIZE);
  float on_host[2];
  EXPECT(rocblas.call("rocblas_set_vector_async", {1, 4, (long)on_host, 1, (long)(on_host + 1), 1, 0}) ==
         INTERNAL_ERROR);

  EXPECT(call(hipblas, "hipblasSsymv", FULL, 1, &one, a, 1, a, 1, &one, a, 1) == HIP_INVALID_VALUE);
  EXPECT(hipblas.call("hipblasSsymv", {0, NONE}) == HIP_INVALID_ENUM);
  EXPECT(hipblas.call("hipblasSsymv", {0, UPPER}) == 1);
  EXPECT(hipblas.call("hipblasCreate", {0}) == HIP_NULL_HANDLE);
  EXPECT(call(hipblas, "hipblasSetMathMode", 2) == HIP_NOT_SUPPORTED);
  EXPECT(call(hipblas, "hipblasScalEx", 1, &one, 111, a, 0, 1, 0) == HIP_INVALID_ENUM);
  auto gemm_ex = [&](const char *name, int type, int compute_type, int algorithm) {
    return call(hipblas, name, NONE, NONE, 1, 1, 1, &zero, a, type, 1, a, type, 1, &one, a, type, 1,
                compute_type, algorithm);
  };
  OK(gemm_ex("hipblasGemmEx_v2", 0, 2, 160));
  OK(gemm_ex("hipblasGemmEx", 151, 151, 160));
  EXPECT(gemm_ex("hipblasGemmEx", 0, 7, 160) == HIP_NOT_SUPPORTED);
  EXPECT(gemm_ex("hipblasGemmEx", 0, 2, 0) == HIP_INVALID_ENUM);
  EXPECT(memory.is(Floats(16, 1)));

  // A factor in device memory decides whether a null operand is an error.
  OK(call(rocblas, "rocblas_set_pointer_mode", 1));
  EXPECT(call(rocblas, "rocblas_sgemm", NONE, NONE, 1, 1, 1, a, 0, 1, a, 1, a, a, 1) == INVALID_POINTER);
  OK(call(rocblas, "rocblas_set_pointer_mode", 0));
  OK(hipDeviceSynchronize());
}

void releases() {
  const std::tuple<const char *, const char *, int> rows[] = {
      {"librocblas.so.0", "2.", 1}, {"librocblas.so.3", "3.", 1},
      {"librocblas.so.4", "4.", 1}, {"librocblas.so.5", "5.", 0},
  };
  for (auto [soname, major, allows_atomics] : rows) {
    Library library = soname;
    char version[32];
    int mode;
    OK(library.call("rocblas_get_version_string", {(long)version, sizeof version}));
    OK(call(library, "rocblas_get_atomics_mode", &mode));
    EXPECT(!strncmp(version, major, 2) && mode == allows_atomics);
  }
  // PyTorch passes hipBLAS's handle to rocBLAS, and rocBLAS's own tests write to a handle's fields.
  memset(hipblas.handle, 1, 2048);
  int mode;
  OK(call(hipblas, "hipblasSetPointerMode", 1));
  EXPECT(!rocblas.call("rocblas_get_pointer_mode", {(long)hipblas.handle, (long)&mode}) && mode == 1);
}

void workspaces() {
  size_t size;
  EXPECT(call(rocblas, "rocblas_stop_device_memory_size_query", &size) == MISMATCH);
  OK(call(rocblas, "rocblas_start_device_memory_size_query"));
  EXPECT(call(rocblas, "rocblas_start_device_memory_size_query") == MISMATCH);
  EXPECT(call(rocblas, "rocblas_set_optimal_device_memory_size_impl", 6, 1, 1, 1, 1, 1, 65) == INCREASED);
  EXPECT(call(rocblas, "rocblas_set_optimal_device_memory_size_impl", 1, 64) == UNCHANGED);
  EXPECT(!call(rocblas, "rocblas_stop_device_memory_size_query", &size) && size == 7 * 64);

  void *loan;
  char *parts[3];
  OK(call(rocblas, "rocblas_set_device_memory_size", size));
  EXPECT(call(rocblas, "rocblas_device_malloc_alloc", &loan, 1, size + 1) == MEMORY_ERROR);
  OK(call(rocblas, "rocblas_device_malloc_alloc", &loan, 3, 100, 0, 4));
  for (long at = 0; at < 3; at++) OK(rocblas.call("rocblas_device_malloc_get", {(long)loan, at, (long)&parts[at]}));
  EXPECT(!parts[1] && parts[2] == parts[0] + 128);
  OK(hipMemset(parts[2], 0, 4));
  OK(rocblas.call("rocblas_device_malloc_free", {(long)loan}));
}

// The stream is held up until the call has returned, and only then gets the list of pointers.
void batches_do_not_wait() {
  static std::atomic<bool> has_returned;
  Buffer<float> x({3});
  Buffer<float *> source(std::vector<float *>{x});
  Buffer<float *> list(std::vector<float *>{nullptr});
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  OK(call(rocblas, "rocblas_set_stream", stream));
  auto hold_up = [](hipStream_t, hipError_t, void *) {
    while (!has_returned) usleep(100);
  };
  OK(hipStreamAddCallback(stream, hold_up, nullptr, 0));
  OK(hipMemcpyAsync(list, source, sizeof(float *), hipMemcpyDeviceToDevice, stream));
  OK(call(rocblas, "rocblas_sspr_batched", UPPER, 1, &one, list.data, 1, list.data, 1));
  has_returned = true;
  OK(hipStreamSynchronize(stream));
  OK(call(rocblas, "rocblas_set_stream", 0));
  EXPECT(x.is({12}));
}

void rarer_products() {
  Buffer<float> a({1, 2, 3, 4});
  Buffer<float> d({0, 0, 0, 0});
  const int F32 = 151;
  // A times its transpose, written row by row onto A's transpose.
  OK(call(rocblas, "rocblas_gemm_ext2", 2, 2, 2, &one, a.data, F32, 1, 2, a.data, F32, 2, 1, &one, a.data, F32, 1, 2,
          d.data, F32, 2, 1, F32, 0, 0, 0));
  EXPECT(d.is({11, 17, 16, 24}));

  // 1.5 and 2 in bf16.
  Buffer<uint16_t> halves({0x3fc0, 0x4000});
  OK(call(rocblas, "rocblas_tssgemv_strided_batched", NONE, 1, 2, &one, halves.data, 1, 0, halves.data, 1, 0, &zero,
          d.data, 1, 0, 1));
  EXPECT(d.read()[0] == 6.25f);

  // The zeros of a triangle multiply nothing.
  Buffer<float> b({1, INFINITY});
  OK(call(rocblas, "rocblas_strmm", LEFT, LOWER, NONE, STORED, 2, 1, &one, a.data, 2, b.data, 2, b.data, 2));
  EXPECT(b.read() == Floats({1, INFINITY}));

  int solutions[2] = {-1, -1};
  int count = 0;
  OK(call(rocblas, "rocblas_gemm_ex_get_solutions_by_type", F32, F32, F32, 0, 0, &count));
  OK(call(rocblas, "rocblas_gemm_ex_get_solutions_by_type", F32, F32, F32, 0, solutions, &count));
  EXPECT(count == 1 && solutions[0] > 0 && solutions[1] == -1);
}

// The device is gfx942. In the format with 3 bits of fraction, 1.3 becomes 1.25; in that with 2, 0x46 is 3.
void eight_bit_floats() {
  Buffer<float> a({1.3});
  Buffer<uint8_t> b(std::vector<uint8_t>{0x46});
  const int F32 = 151;
  const int BF8 = 171;
  const int F8_BF8_F32 = 302;
  OK(call(rocblas, "rocblas_gemm_ex3", NONE, NONE, 1, 1, 1, &one, a.data, F32, 1, b.data, BF8, 1, &zero, a.data, F32, 1,
          a.data, F32, 1, F8_BF8_F32, 0, 0, 0));
  EXPECT(a.is({3.75}));
}

// A private template moves each pointer of a list by an offset.
void templates() {
  Buffer<float> x({1, 2, 3});
  Buffer<float *> list(std::vector<float *>{x + 2});
  const float two = 2;
  auto name = "_Z38rocblas_internal_scal_batched_templateIffE15rocblas_status_P15_rocblas_handleiPKT0_lPKPT_lili";
  OK(call(rocblas, name, 1, &two, 0, list.data, -1, 1, 0, 1));
  EXPECT(x.is({1, 4, 3}));
}

int main() {
  statuses();
  workspaces();
  batches_do_not_wait();
  rarer_products();
  eight_bit_floats();
  templates();
  releases();
  return failures > 0;
}
