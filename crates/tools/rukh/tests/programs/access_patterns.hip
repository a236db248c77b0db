// Loads and stores of every size, in the patterns that the JIT has fast ways for, and in some that it must not take them for.
// widths: 256 512
// prints: every pattern is right
#include <cstring>
#include <vector>
#include "check.h"

template <int words> struct alignas(words == 3 ? 4 : 4 * words) Record { unsigned part[words]; };
struct Colour { unsigned char part[3]; };
const int cells = 1 << 14;

// Each pattern gives different threads different cells. `t` counts the threads of the grid, and `width` is 64.
template <int pattern> __host__ __device__ long place(int t, int x, int y, int group, int width) {
  switch (pattern) {
    case 0: return t;
    case 1: return 3 * t + 1;
    case 2: return cells - 1 - t;
    case 3: return (group * 16 + y) * width + x;
    case 4: return (group * 64 + x) * 17 + y;
    case 5: return t / width * (width + 1) + t % width;
    case 6: return t ^ 5;
    case 7: return t * (width - 59) % cells;
    case 8: return (t >> 3) * 24 + (t & 7);
    // These three wrap within a wave, and the two sides of the wrap lie apart.
    case 9: return (int(t + 0x7fffffb5u + width) < 0 ? 0x80000000l + 100 : -0x7ffffff0l) + int(t + 0x7fffffb5u + width);
    case 10: return (unsigned(t + width - 75) + 0l) % 12289;
    case 12: return t % width < 41 ? t + 3 : 9000 + t;
    case 13: return cells - 1 - (t ^ width / 8);
    default: return (unsigned short)(t + width - 70) % cells;
  }
}

__host__ __device__ bool takes_part(int t, int round) { return round == 0 || (round == 1 ? t % 3 != 0 : t < 70); }

template <class T, int pattern> __global__ void move(T* gathered, T* scattered, T* reversed, const T* in, int width, int round) {
  __shared__ T tile[256];
  int size = blockDim.x * blockDim.y, local = threadIdx.y * blockDim.x + threadIdx.x, t = blockIdx.x * size + local;
  long at = place<pattern>(t, threadIdx.x, threadIdx.y, blockIdx.x, width);
  tile[local] = in[t];
  __syncthreads();
  if (!takes_part(t, round)) return;
  gathered[t] = in[at];
  scattered[at] = in[t];
  reversed[t] = tile[pattern % 2 ? size - 1 - local : threadIdx.y];
}

template <class T, int pattern> int try_pattern(T* device, const std::vector<T>& in) {
  const int groups = 6;
  for (dim3 block : {dim3(64, 2), dim3(16, 16), dim3(7, 9)})
    for (int round = 0; round < 3; round++) {
      std::vector<T> seen(3 * cells), expected(3 * cells);
      const int size = block.x * block.y;
      OK(hipMemset(device + cells, 0, 3 * cells * sizeof(T)));
      move<T, pattern><<<groups, block>>>(device + cells, device + 2 * cells, device + 3 * cells, device, 64, round);
      OK(hipMemcpy(seen.data(), device + cells, 3 * cells * sizeof(T), hipMemcpyDeviceToHost));
      for (int t = 0; t < groups * size; t++) {
        int local = t % size, y = local / block.x;
        long at = place<pattern>(t, local % block.x, y, t / size, 64);
        if (!takes_part(t, round)) continue;
        expected[t] = in[at], expected[cells + at] = in[t];
        expected[2 * cells + t] = in[t - local + (pattern % 2 ? size - 1 - local : y)];
      }
      if (memcmp(seen.data(), expected.data(), 3 * cells * sizeof(T)))
        return printf("%zu bytes, pattern %d, block %u, round %d\n", sizeof(T), pattern, block.x, round), 1;
    }
  return 0;
}

template <class T, int... pattern> int try_type() {
  std::vector<T> in(cells);
  for (size_t byte = 0; byte < cells * sizeof(T); byte++) reinterpret_cast<unsigned char*>(in.data())[byte] = byte * 2654435761u >> 13;
  T* device;
  OK(hipMalloc(&device, 4 * cells * sizeof(T)));
  OK(hipMemcpy(device, in.data(), cells * sizeof(T), hipMemcpyHostToDevice));
  return (try_pattern<T, pattern>(device, in) | ...);
}

int main() {
  EXPECT((try_type<unsigned, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13>()) == 0);
  EXPECT((try_type<unsigned char, 0, 1, 3, 5, 7, 13>()) == 0);
  EXPECT((try_type<unsigned short, 0, 2, 5, 12>()) == 0);
  EXPECT((try_type<Colour, 0, 1, 3>()) == 0);
  EXPECT((try_type<Record<2>, 0, 1, 2, 5, 6>()) == 0);
  EXPECT((try_type<Record<3>, 0, 3, 5, 7>()) == 0);
  EXPECT((try_type<Record<4>, 0, 2, 4, 7, 8>()) == 0);
  puts("every pattern is right");
}
