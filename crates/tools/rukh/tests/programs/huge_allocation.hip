// One allocation is larger than a Vulkan driver's largest buffer, and accesses span each power of two in it.
// gpus: gfx1030
// rukh: --memory 6G
// prints: each word came back
#include "check.h"

struct __attribute__((packed, aligned(4))) Four {
  unsigned words[4];
};

__device__ Four* around(char* memory) { return (Four*)(memory + (size_t(1) << (blockIdx.x + 12)) - 8); }

__global__ void put(char* memory) { *around(memory) = {{1, 2, 3, blockIdx.x}}; }

__global__ void get(Four* out, char* memory) { out[blockIdx.x] = *around(memory); }

int main() {
  const unsigned places = 21;
  char* memory;
  Four* out;
  OK(hipMalloc(&memory, (size_t(1) << 32) + 4096));
  OK(hipHostMalloc(&out, places * sizeof(Four)));
  put<<<places, 1>>>(memory);
  get<<<places, 1>>>(out, memory);
  OK(hipDeviceSynchronize());
  for (unsigned place = 0; place < places; place++) {
    Four copied;
    OK(hipMemcpy(&copied, memory + (size_t(1) << (place + 12)) - 8, sizeof copied, hipMemcpyDeviceToHost));
    for (const Four& four : {out[place], copied}) EXPECT(four.words[0] == 1 && four.words[3] == place);
  }
  puts("each word came back");
}
