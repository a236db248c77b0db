// A product of halves, tile by tile, as compilers build it from the matrix builtins.
// gpus: gfx908 gfx942 gfx1100 gfx1201
// prints: the tiles agree
#include "check.h"
template <class T, int count> using vector = T __attribute__((ext_vector_type(count)));
const int depth = 64;

// Each lane has `held` of the 16 columns of A, and `results` rows of the product.
__global__ void multiply(const float* a, const float* b, float* c, int size) {
  int lane = threadIdx.x % 16, group = threadIdx.x / 16;
#if defined(__GFX11__)
  constexpr int held = 16, results = 8;
#define STEP(x, y, sum) __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, sum)
#elif defined(__GFX12__)
  constexpr int held = 8, results = 8;
#define STEP(x, y, sum) __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(x, y, sum)
#else
  constexpr int held = 4, results = 4;
#define STEP(x, y, sum) __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, sum, 0, 0, 0)
#endif
  vector<float, results> sum = 0;
  for (int first = group * held % 16; first < depth; first += 16) {
    vector<_Float16, held> x, y;
    for (int k = 0; k < held; k++)
      x[k] = a[(16 * blockIdx.y + lane) * depth + first + k], y[k] = b[(first + k) * size + 16 * blockIdx.x + lane];
#ifdef __HIP_DEVICE_COMPILE__
    sum = STEP(x, y, sum);
#endif
  }
  for (int at = 0; at < results; at++)
    c[(16 * blockIdx.y + (held == 16 ? 2 * at + group : group * results + at)) * size + 16 * blockIdx.x + lane] = sum[at];
}

int main() {
  const int size = 48;
  float *a, *b, *c;
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 0));
  for (float** matrix : {&a, &b, &c}) OK(hipHostMalloc(matrix, size * depth * 4));
  for (int i = 0; i < size * depth; i++) a[i] = i * 7 % 23 - 11, b[i] = i * 5 % 19 - 9;
  multiply<<<dim3(size / 16, size / 16), device.warpSize>>>(a, b, c, size);
  OK(hipDeviceSynchronize());
  for (int i = 0; i < size * size; i++) {
    float sum = 0;
    for (int k = 0; k < depth; k++) sum += a[i / size * depth + k] * b[k * size + i % size];
    EXPECT(c[i] == sum);
  }
  puts("the tiles agree");
}
