// What loading a code object does, both for the program's own and when the same bundle is loaded as a module.
// gpus: gfx90a
// also: gfx1100
// cc: -fgpu-allow-device-init
#include "check.h"
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

__device__ int seed = 6;
struct Table {
  int value;
  __device__ Table() : value(7 * seed) {}
};
__device__ Table table;
__device__ int values[4] = {1, 2, 3, 4};
__managed__ int total = 5;
__managed__ int* farewell;

__attribute__((destructor)) __device__ void take_leave() {
  if (farewell) *farewell = total;
}

extern "C" __global__ void add_table(int more) { total += table.value + values[0] + more; }

static uint64_t number_at(const std::string& bytes, size_t at) {
  uint64_t number;
  memcpy(&number, &bytes[at], sizeof number);
  return number;
}

// The bundle in this program, with an entry of SPIR-V added, as --offload-arch=amdgcnspirv makes one.
static std::string bundle_with_spirv() {
  std::ifstream file("/proc/self/exe", std::ios::binary);
  const std::string program{std::istreambuf_iterator<char>(file), {}};
  std::string signature = "__CLANG_OFFLOAD";
  signature += "_BUNDLE__";
  size_t start = program.find(signature);
  while (number_at(program, start + 24) != 2) start = program.find(signature, start + 1);
  const std::string own = program.substr(start);

  std::vector<std::pair<std::string, std::string>> entries{{"hip-spirv64-amd-amdhsa--amdgcnspirv", "\x03\x02\x23\x07"}};
  for (size_t left = number_at(own, 24), at = 32; left--; at += 24 + number_at(own, at + 16)) {
    const std::string id = own.substr(at + 24, number_at(own, at + 16));
    entries.push_back({id, own.substr(number_at(own, at), number_at(own, at + 8))});
  }
  std::string bundle = signature, bodies;
  const auto append = [&](uint64_t number) { bundle.append(reinterpret_cast<char*>(&number), sizeof number); };
  append(entries.size());
  for (const auto& [id, body] : entries) {
    append(4096 + bodies.size());
    append(body.size());
    append(id.size());
    bundle += id;
    bodies += body + std::string(-body.size() % 4096, 0);
  }
  bundle.resize(4096);
  return bundle + bodies;
}

static int registered() {
  add_table<<<1, 1>>>(100);
  OK(hipDeviceSynchronize());
  EXPECT(total == 5 + 42 + 1 + 100);

  char* address;
  void* start;
  size_t size;
  OK(hipGetSymbolAddress(reinterpret_cast<void**>(&address), HIP_SYMBOL(values)));
  OK(hipMemGetAddressRange(&start, &size, address + 5));
  EXPECT(start == address && size == sizeof values);
  return 0;
}

static int as_module() {
  hipModule_t module;
  hipFunction_t function;
  int *its_total, **its_farewell, *seen;
  size_t size;
  OK(hipModuleLoadData(&module, bundle_with_spirv().data()));
  OK(hipModuleGetFunction(&function, module, "add_table"));
  OK(hipModuleGetGlobal(reinterpret_cast<void**>(&its_farewell), &size, module, "farewell"));
  OK(hipModuleGetGlobal(reinterpret_cast<void**>(&its_total), &size, module, "total"));
  EXPECT(size == sizeof total && *its_total == 5);
  OK(hipHostMalloc(&seen, sizeof *seen));
  *its_farewell = seen;

  // Before HIP 7, the arguments come from the buffer whatever size is given for it.
  int more = 0x1000;
  size_t too_short = 1;
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &more, HIP_LAUNCH_PARAM_BUFFER_SIZE, &too_short, HIP_LAUNCH_PARAM_END};
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  OK(hipModuleUnload(module));
  EXPECT(*seen == 5 + 42 + 1 + more && total == 148);
  return 0;
}

int main() { EXPECT(registered() == 0 && as_module() == 0); }
