// Calls the object that was made of is_finite_gpu_f16_i1.mlir on all 65,536 halves.
#include "framework.c"
#include <stdlib.h>

typedef struct { void *base, *aligned; int64_t offset, sizes[2], strides[2]; } Matrix;
typedef struct { int64_t rank; Matrix *descriptor; } Tensor;

void _mlir_ciface_IsFinite_GPU_DT_HALF_DT_BOOL(Tensor *result, Context *context, Tensor *argument);

int main(void) {
  Context context = {0};
  uint16_t *halves = _mlir_ciface_tf_alloc(&context, 65536, 2, -1, 0, NULL);
  for (int bits = 0; bits < 65536; bits++) halves[bits] = bits;
  Matrix matrix = {halves, halves, 0, {128, 512}, {512, 1}};
  Tensor argument = {2, &matrix}, result;
  _mlir_ciface_IsFinite_GPU_DT_HALF_DT_BOOL(&result, &context, &argument);
  if (context.error) return puts(context.message), 1;

  Matrix *found = result.descriptor;
  int right = 0;
  for (int bits = 0; bits < 65536; bits++) right += ((uint8_t *)found->aligned)[bits] == ((bits & 0x7c00) != 0x7c00);
  hipDeviceProp_t device;
  hipGetDeviceProperties(&device, 0);
  printf("%.6s: %d right, in %ld by %ld with strides %ld and %ld\n", device.gcnArchName, right, found->sizes[0],
         found->sizes[1], found->strides[0], found->strides[1]);
  free(found);
  return result.rank != 2;
}
