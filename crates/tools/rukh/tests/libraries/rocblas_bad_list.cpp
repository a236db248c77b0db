// A list of pointers is read when the work runs, so a bad one in it cannot be refused. It fails the device.
#include "client.h"
#include <rocblas.h>

int main() {
  rocblas_handle handle;
  float *pinned;
  float on_host = 1;
  const float two = 2;
  OK(rocblas_create_handle(&handle));
  OK(hipHostMalloc((void **)&pinned, sizeof(float)));
  *pinned = 3;
  OK(rocblas_sscal_batched(handle, 1, &two, Buffer<float *>({pinned, &on_host}), 1, 2));
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
  EXPECT(*pinned == 3 && on_host == 1);
}
