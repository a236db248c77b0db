// What TensorFlow gives a generated kernel to call, made of plain HIP.
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
  int32_t error;       // The last one that was reported.
  int32_t offered;     // A bit for each argument whose memory the result could have taken.
  int32_t is_full;     // No allocation succeeds.
  int32_t launches;
  char message[128];
} Context;

void _mlir_ciface_tf_report_error(Context *context, int32_t code, char *message) {
  context->error = code;
  snprintf(context->message, sizeof context->message, "%s", message);
}

void *_mlir_ciface_tf_alloc(Context *context, size_t count, size_t size, int32_t output, int32_t n, int32_t *inputs) {
  void *memory = NULL;
  for (int i = 0; i < n && output == 0; i++) context->offered |= 1 << inputs[i];
  if (count && !context->is_full) hipHostMalloc(&memory, count * size, 0);
  return memory;
}

void _mlir_ciface_tf_dealloc(Context *context, void *memory) { hipHostFree(memory); }

void _mlir_ciface_tf_launch_kernel(Context *context, void *bundle, char *name, intptr_t gx, intptr_t gy, intptr_t gz,
                                   intptr_t bx, intptr_t by, intptr_t bz, void **parameters) {
  hipModule_t module;
  hipFunction_t function;
  hipError_t error;
  context->launches++;
  if ((error = hipModuleLoadData(&module, bundle)) || (error = hipModuleGetFunction(&function, module, name)) ||
      (error = hipModuleLaunchKernel(function, gx, gy, gz, bx, by, bz, 0, NULL, parameters, NULL)) ||
      (error = hipDeviceSynchronize()) || (error = hipModuleUnload(module)))
    _mlir_ciface_tf_report_error(context, 13, (char *)hipGetErrorName(error));
}
