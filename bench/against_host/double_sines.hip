// Sines and cosines of small angles in double precision, as an FFT's twiddle factors need them.
#include "compare.h"

constexpr int count = 1 << 16;

__host__ __device__ double twiddles(int index, double step) {
  double sum = 0;
  for (int k = 1; k < 8; k++) sum += k * cos(step * k * (index & 63)) + sin(step * k * (index & 63));
  return sum;
}

__global__ void fill(double* out, double step) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  out[index] = twiddles(index, step);
}

int main() {
  volatile double step = -2 * M_PI / 512;
  double* wanted = shared_array<double>(count);
  double* seen = shared_array<double>(count);
  compare([&] { for (int at = 0; at < count; at++) wanted[at] = twiddles(at, step); },
          [&] { fill<<<count / 64, 64>>>(seen, step); });
  for (int at = 0; at < count; at++) require(fabs(seen[at] - wanted[at]) < 1e-12, "the result");
}
