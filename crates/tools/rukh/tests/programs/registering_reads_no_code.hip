// Registering 10,000 kernels and choosing a device touch nothing of a bundle but its list: here the rest cannot be read.
// gpus: gfx900
// prints: gfx906
#include <sys/mman.h>
#include <cstring>
#include <string>
#include "check.h"

extern "C" void** __hipRegisterFatBinary(const void*);
extern "C" void __hipRegisterFunction(void**, const void*, const char*, const char*, int, void*, void*, void*, void*, int*);

int main() {
  const std::string id = "hipv4-amdgcn-amd-amdhsa--gfx906";
  const size_t list[] = {1, 4096, 4096, id.size()};
  char* bundle = static_cast<char*>(mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  memcpy(bundle, "__CLANG_OFFLOAD_BUNDLE__", 24);
  memcpy(bundle + 24, list, sizeof list);
  memcpy(bundle + 24 + sizeof list, id.data(), id.size());
  // A page of an empty file is mapped, but any access to it is a bus error.
  EXPECT(mmap(bundle + 4096, 4096, PROT_READ, MAP_SHARED | MAP_FIXED, fileno(tmpfile()), 0) != MAP_FAILED);

  const struct { unsigned magic, version; const void *image, *unused; } wrapper = {0x48495046, 1, bundle, nullptr};
  void** binary = __hipRegisterFatBinary(&wrapper);
  static char stubs[10000];
  for (char& stub : stubs) {
    std::string name = "kernel" + std::to_string(&stub - stubs);
    __hipRegisterFunction(binary, &stub, name.c_str(), name.c_str(), -1, nullptr, nullptr, nullptr, nullptr, nullptr);
  }
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 0));
  puts(device.gcnArchName);
}
