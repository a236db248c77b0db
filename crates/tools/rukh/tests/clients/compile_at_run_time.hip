// Compiles a kernel with hiprtc, and runs it.
#include <hip/hiprtc.h>
#include <vector>
#include "../programs/check.h"

int main() {
  hiprtcProgram program;
  const char* option = "--gpu-architecture=gfx900";
  size_t size;
  hiprtcResult made = hiprtcCreateProgram(&program, "extern \"C\" __global__ void twice(int* v) { *v *= 2; }", "twice.hip", 0, nullptr, nullptr);
  if (made) return puts(hiprtcGetErrorString(made)), 1;
  EXPECT(!hiprtcCompileProgram(program, 1, &option) && !hiprtcGetCodeSize(program, &size));
  std::vector<char> code(size);
  EXPECT(!hiprtcGetCode(program, code.data()));
  hipModule_t module;
  hipFunction_t twice;
  int* value;
  void* arguments[] = {&value};
  OK(hipHostMalloc(&value, 4));
  *value = 21;
  OK(hipModuleLoadData(&module, code.data()));
  OK(hipModuleGetFunction(&twice, module, "twice"));
  OK(hipModuleLaunchKernel(twice, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  OK(hipDeviceSynchronize());
  printf("%d\n", *value);
}
