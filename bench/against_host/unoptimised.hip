// A stencil with small helper functions. Build it with -O0, as CMake's Debug configuration does.
#include "compare.h"

constexpr int side = 512;

struct Grid {
  float* cells = shared_array<float>(side * side);
  __host__ __device__ float& at(int x, int y) const { return cells[(y & (side - 1)) * side + (x & (side - 1))]; }
};

__host__ __device__ void relax(Grid out, Grid in, int x, int y) {
  out.at(x, y) = in.at(x - 1, y) + in.at(x + 1, y) + in.at(x, y - 1) + in.at(x, y + 1);
}

__global__ void step(Grid out, Grid in) { relax(out, in, blockIdx.x * 32 + threadIdx.x, blockIdx.y * 8 + threadIdx.y); }

int main() {
  Grid in, wanted, seen;
  for (int at = 0; at < side * side; at++) in.cells[at] = at % 17;
  compare([&] { for (int at = 0; at < side * side; at++) relax(wanted, in, at % side, at / side); },
          [&] { step<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(seen, in); });
  for (int at = 0; at < side * side; at++) require(seen.cells[at] == wanted.cells[at], "the result");
}
