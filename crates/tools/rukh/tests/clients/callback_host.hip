// Calls into two builds of callback.hip, with the factors 2 and 3. A third argument names a bug to commit afterwards.
#include <string>
#include "../programs/check.h"

using Callback = int (*)(const int*, int, int (*)(int));
constexpr int BLOCK = 256, COUNT = 4 * BLOCK;

__device__ int shift = 7;

__device__ int finish(int value) { return value + shift; }

// A kernel gets the registers that the functions of its own object need, so one of them must need enough.
__device__ void needs_registers() { asm volatile("" ::: "v63"); }
__device__ void (*reserve)() = needs_registers;

// The waves of a workgroup are in different objects at once.
__global__ void apply(Callback even, Callback odd, const int* in, int* out) {
  int at = blockIdx.x * BLOCK + threadIdx.x;
  Callback callback = threadIdx.x / 64 % 2 ? odd : even;
  int value = callback(in, at, finish);  // the call
  out[at] = value + shift;
}

struct Plugin {
  hipModule_t module;
  Callback callback;
  int factor;

  int load(char** paths, int which) {
    factor = 2 + which;
    OK(hipModuleLoad(&module, paths[which]));
    hipDeviceptr_t variable;
    size_t size;
    OK(hipModuleGetGlobal(&variable, &size, module, "callback"));
    OK(hipMemcpyDtoH(&callback, variable, size));
    return 0;
  }
};

int main(int argc, char** argv) {
  int *in, *out;
  OK(hipHostMalloc(&in, COUNT * sizeof(int)));
  OK(hipHostMalloc(&out, COUNT * sizeof(int)));
  for (int at = 0; at < COUNT; at++) in[at] = at;

  // Other code takes the place of what was unloaded, and the same code is loaded twice at once.
  Plugin plugins[2];
  for (int round = 0; round < 8; round++) {
    for (int at = 0; at < 2; at++) EXPECT(!plugins[at].load(argv + 1, round >> at & 1));
    apply<<<COUNT / BLOCK, BLOCK>>>(plugins[0].callback, plugins[1].callback, in, out);
    OK(hipDeviceSynchronize());
    for (int at = 0; at < COUNT; at++) EXPECT(out[at] == plugins[at / 64 % 2].factor * (at + 100) + 14);
    for (Plugin& plugin : plugins) OK(hipModuleUnload(plugin.module));
  }
  puts("right");

  std::string bug = argc > 3 ? argv[3] : "";
  if (bug == "null") {
    EXPECT(!plugins[0].load(argv + 1, 0));
    in = nullptr;
  }
  if (!bug.empty()) {
    apply<<<1, 1>>>(plugins[0].callback, nullptr, in, out);
    EXPECT(hipDeviceSynchronize() != hipSuccess);
  }
}
