// Lanes that read their neighbours' elements, in blocks of several rows, and a reduction through a volatile pointer.
// widths: 256 512
// prints: all neighbours are right
#include <vector>
#include "check.h"

const int width = 96, height = 32;

// With a negative pitch the picture is upside down. The lanes at its edges would read outside the allocation.
template <class T> __host__ __device__ T around(const T* first_row, int pitch, int x, int y) {
  const T* at = first_row + y * pitch + x;
  return at[-pitch - 1] + 2 * at[-pitch] + 3 * at[-pitch + 1] + 5 * at[-1] + 7 * at[0] + 11 * at[1] + 13 * at[2] + 17 * at[pitch];
}

__host__ __device__ bool is_inside(int x, int y) { return x > 0 && y > 0 && x < width - 2 && y < height - 1; }

template <class T> __global__ void smooth(T* out, const T* first_row, int pitch) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (is_inside(x, y)) out[y * width + x] = around(first_row, pitch, x, y);
}

// What a load has read must not change with the store that follows it.
__global__ void rotate(int* row, int* before) {
  int next = row[(threadIdx.x + 1) % 32], own = row[threadIdx.x];
  row[threadIdx.x] = -1;
  __builtin_amdgcn_wave_barrier();
  before[threadIdx.x] = 100 * own + next;
}

__global__ void reduce(int* sums) {
  __shared__ int part[128];
  int l = threadIdx.x;
  part[l] = l * l + blockIdx.x;
  __syncthreads();
  volatile int* own = part + l;
  if (l % 32 < 16)
    for (int step = 16; step > 0; step /= 2) own[0] += own[step];
  if (l % 32 == 0) sums[4 * blockIdx.x + l / 32] = own[0];
}

template <class T> int try_type() {
  T *in, *out;
  for (T** picture : {&in, &out}) OK(hipHostMalloc(picture, width * height * sizeof(T)));
  for (int at = 0; at < width * height; at++) in[at] = T(at * 2654435761u >> 26);
  for (dim3 block : {dim3(16, 16), dim3(8, 8), dim3(32, 4)})
    for (int pitch : {width, -width}) {
      const T* first_row = pitch > 0 ? in : in + width * (height - 1);
      std::fill_n(out, width * height, 99);
      smooth<<<dim3(width / block.x, height / block.y), block>>>(out, first_row, pitch);
      OK(hipDeviceSynchronize());
      for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
          EXPECT(out[y * width + x] == (is_inside(x, y) ? around(first_row, pitch, x, y) : 99));
    }
  return 0;
}

int main() {
  EXPECT((try_type<unsigned char>() | try_type<short>() | try_type<int>() | try_type<double>()) == 0);

  int* cells;
  OK(hipHostMalloc(&cells, 64 * sizeof(int)));
  for (int at = 0; at < 32; at++) cells[at] = at;
  rotate<<<1, 32>>>(cells, cells + 32);
  OK(hipDeviceSynchronize());
  for (int at = 0; at < 32; at++) EXPECT(cells[at] == -1 && cells[32 + at] == 100 * at + (at + 1) % 32);

  reduce<<<16, 128>>>(cells);
  OK(hipDeviceSynchronize());
  for (int at = 0; at < 64; at++) {
    int sum = 0;
    for (int l = at % 4 * 32; l < at % 4 * 32 + 32; l++) sum += l * l + at / 4;
    EXPECT(cells[at] == sum);
  }
  puts("all neighbours are right");
}
