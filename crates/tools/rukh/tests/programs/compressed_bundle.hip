// A program whose code is compressed, in a grid of three dimensions, since gfx12 keeps its ids in other registers.
// gpus: gfx1201
// cc: --offload-compress --offload-arch=gfx900
// rukh: --gpu gfx900,gfx1201
// prints: both devices ran it
#include "check.h"

__global__ void number(int* out) { out[(blockIdx.z * 3 + blockIdx.y) * 2 + blockIdx.x] = 100 * blockIdx.z + 10 * blockIdx.y + blockIdx.x; }

int main() {
  for (int device = 0; device < 2; device++) {
    int* out;
    OK(hipSetDevice(device));
    OK(hipHostMalloc(&out, 4096));
    number<<<dim3(2, 3, 4), 1>>>(out);
    OK(hipDeviceSynchronize());
    for (int i = 0; i < 24; i++) EXPECT(out[i] == i / 6 * 100 + i / 2 % 3 * 10 + i % 2);
  }
  puts("both devices ran it");
}
