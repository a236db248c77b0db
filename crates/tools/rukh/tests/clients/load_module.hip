// Loads each file that is named, from memory that ends where the file does. Prints the error, or whether its kernel is right.
#include <sys/mman.h>
#include <cstring>
#include <fstream>
#include <vector>
#include "../programs/check.h"

int try_module(const char* path) {
  std::ifstream file(path);
  std::vector<char> bytes((std::istreambuf_iterator<char>(file)), {});
  const size_t size = (bytes.size() + 4095) / 4096 * 4096;
  char* pages = static_cast<char*>(mmap(nullptr, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + size, 4096, PROT_NONE);
  hipModule_t module;
  OK(hipModuleLoadData(&module, memcpy(pages + size - bytes.size(), bytes.data(), bytes.size())));
  munmap(pages, size);

  hipFunction_t kernel;
  struct { int* out; char factor; long offset; } all = {nullptr, 3, 7};
  int seen[192], bias = 1000;
  void* where_bias_is;
  EXPECT(hipModuleGetFunction(&kernel, module, "missing") == hipErrorNotFound);
  OK(hipModuleGetFunction(&kernel, module, "scale"));
  OK(hipModuleGetGlobal(&where_bias_is, nullptr, module, "bias"));
  OK(hipMalloc(&all.out, sizeof seen));
  OK(hipMemset(all.out, 0, sizeof seen));
  size_t all_size = sizeof all;
  void* each[] = {&all.out, &all.factor, &all.offset};
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &all, HIP_LAUNCH_PARAM_BUFFER_SIZE, &all_size, HIP_LAUNCH_PARAM_END};
  OK(hipModuleLaunchKernel(kernel, 2, 1, 1, 96, 1, 1, 0, nullptr, each, nullptr));
  OK(hipMemcpyHtoD(where_bias_is, &bias, sizeof bias));
  OK(hipModuleLaunchKernel(kernel, 3, 1, 1, 64, 1, 1, 0, nullptr, nullptr, extra));
  OK(hipModuleUnload(module));
  EXPECT(hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, each, nullptr) == hipErrorInvalidHandle);
  OK(hipMemcpyDtoH(seen, all.out, sizeof seen));
  for (int thread = 0; thread < 192; thread++) EXPECT(seen[thread] == 2 * (3 * thread + 7) + 1100);
  return puts("right"), 0;
}

int main(int count, char** paths) {
  for (int at = 1; at < count; at++) try_module(paths[at]), hipDeviceReset();
}
