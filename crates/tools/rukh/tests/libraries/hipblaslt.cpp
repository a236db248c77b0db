// hipBLASLt's C functions. Debian 12 has no header for them, so they are declared here; `hipblaslt_ext.cpp` uses AMD's.
#include "client.h"
#include <cstdint>

extern "C" {
int hipblasLtCreate(void **handle);
int hipblasLtMatrixLayoutCreate(void **layout, int type, uint64_t rows, uint64_t columns, int64_t leading);
int hipblasLtMatrixLayoutSetAttribute(void *layout, int attribute, const void *value, size_t size);
int hipblasLtMatmulDescCreate(void **operation, int compute_type, int scale_type);
int hipblasLtMatmulDescSetAttribute(void *operation, int attribute, const void *value, size_t size);
int hipblasLtMatmul(void *handle, void *operation, const void *alpha, const void *a, void *a_layout, const void *b,
                    void *b_layout, const void *beta, const void *c, void *c_layout, void *d, void *d_layout,
                    const void *algorithm, void *workspace, size_t workspace_size, hipStream_t stream);
}

enum Type { F32 = 0, I8 = 3, I32 = 10, E4M3 = 28, E5M2_FNUZ = 1001 };
enum Compute { IN_F32 = 2, IN_I32 = 9 };
enum Attribute { TRANSA = 0, EPILOGUE = 2, BIAS = 3, SCALE_A = 5, SCALE_D = 8, POINTER_MODE = 13, AMAX = 14 };
enum Epilogue { RELU_BIAS = 6, BGRADB = 512 };
const int INVALID_VALUE = 3, NOT_SUPPORTED = 7;
const float one = 1, zero = 0;
void *handle;

void *layout(Type type, int rows, int columns) {
  void *made;
  OK(hipblasLtMatrixLayoutCreate(&made, type, rows, columns, rows));
  return made;
}

// D is 2 by 1, and A is 2 by 2.
struct Product {
  void *operation, *a_layout, *b_layout, *d_layout;

  Product(Type a, Type b, Type d, Compute compute = IN_F32)
      : a_layout(layout(a, 2, 2)), b_layout(layout(b, 2, 1)), d_layout(layout(d, 2, 1)) {
    OK(hipblasLtMatmulDescCreate(&operation, compute, compute == IN_F32 ? F32 : I32));
  }

  template <class T> void set(int attribute, T value) {
    OK(hipblasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value));
  }

  int run(const void *a, const void *b, void *d, const void *alpha = &one, const void *beta = &zero,
          const void *c = nullptr) {
    return hipblasLtMatmul(handle, operation, alpha, a, a_layout, b, b_layout, beta, c, d_layout, d, d_layout, nullptr,
                           nullptr, 0, nullptr);
  }
};

void epilogues() {
  Buffer<float> a({1, 2, 3, -4}), b({5, 6}), c({100, 1}), d({NAN, NAN}), bias({1, 2}), factors({2, 1});
  Product product(F32, F32, F32);
  OK(product.run(a, b, d));
  EXPECT(d.is({23, -14}));

  product.set(EPILOGUE, RELU_BIAS);
  EXPECT(product.run(a, b, d) == INVALID_VALUE);
  product.set(BIAS, bias.data);
  product.set(POINTER_MODE, 1);
  OK(product.run(a, b, d, factors, factors + 1, c));
  EXPECT(d.is({147, 0}) && c.is({100, 1}));

  product.set(EPILOGUE, BGRADB);
  product.set(POINTER_MODE, 0);
  product.set(TRANSA, 112);
  OK(product.run(a, b, d));
  EXPECT(d.is({17, -9}) && bias.is({11, 2}));
}

void eight_bits() {
  // 1, 2, -1.5 and 448; 2 and 0.5.
  Buffer<uint8_t> a({0x38, 0x40, 0xbc, 0x7e}), b({0x44, 0x3c}), narrow({0, 0});
  Buffer<float> scales({2, 4}), largest({NAN});
  Product floats(E4M3, E5M2_FNUZ, E4M3);
  floats.set(SCALE_A, scales.data);
  floats.set(SCALE_D, scales.data + 1);
  floats.set(AMAX, largest.data);
  OK(floats.run(a, b, narrow));
  // 10, and the largest number in place of 1824.
  EXPECT(narrow.is({0x52, 0x7e}) && largest.is({456}));

  Buffer<int8_t> left({100, -100, 100, 1}), right({1, 1}), clipped({0, 0});
  const int whole_one = 1;
  OK(Product(I8, I8, I8, IN_I32).run(left, right, clipped, &whole_one));
  EXPECT(clipped.is({127, -99}));
  EXPECT(Product(F32, F32, F32, IN_I32).run(left, right, clipped, &whole_one) == NOT_SUPPORTED);
}

// The pointer to a vector of scales has an attribute of its own in ROCm 6, and a mode in ROCm 7.
void scales_for_rows() {
  Buffer<float> a({1, 2, 3, 4}), b({1, 1}), d({NAN, NAN}), scales({10, 100});
  Product product(F32, F32, F32);
#if ROCM == 6
  product.set(102, scales.data);
#else
  product.set(SCALE_A, scales.data);
  product.set(31, 3);
#endif
  OK(product.run(a, b, d));
  EXPECT(d.is({40, 600}));
}

int main() {
  OK(hipblasLtCreate(&handle));
  epilogues();
  eight_bits();
  scales_for_rows();
  return failures != 0;
}
