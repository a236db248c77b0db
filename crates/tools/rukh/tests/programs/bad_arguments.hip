// Bad pointers, devices and launch shapes get an error code, run nothing and leave the device usable.
// Where the header and AMD's runtime name different codes, both are accepted.
// prints: every mistake was refused
#include "check.h"

__global__ void count(int* counter) { atomicAdd(counter, 1); }

bool bad_pointer(hipError_t e) { return e == hipErrorInvalidValue || e == hipErrorInvalidDevicePointer; }
bool bad_shape(hipError_t e) { return e == hipErrorInvalidValue || e == hipErrorInvalidConfiguration; }

int main() {
  int *counter, *gone, on_stack = 0, devices;
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 0));
  OK(hipGetDeviceCount(&devices));
  OK(hipMalloc(&counter, sizeof(int)));
  OK(hipMemset(counter, 0, sizeof(int)));
  OK(hipMalloc(&gone, 4096));
  OK(hipFree(gone));
  EXPECT(bad_pointer(hipFree(gone)));
  EXPECT(bad_pointer(hipFree(&on_stack)));
  EXPECT(hipHostFree(&on_stack) == hipErrorInvalidValue);
  OK(hipFree(nullptr));
  OK(hipMalloc(&gone, 0));
  EXPECT(gone == nullptr);
  EXPECT(hipMalloc(static_cast<void**>(nullptr), 16) == hipErrorInvalidValue);
  EXPECT(hipMemcpy(nullptr, counter, sizeof(int), hipMemcpyDeviceToHost) == hipErrorInvalidValue);
  EXPECT(hipMemset(nullptr, 0, sizeof(int)) == hipErrorInvalidValue);
  EXPECT(hipSetDevice(devices) == hipErrorInvalidDevice);
  EXPECT(hipSetDevice(-1) == hipErrorInvalidDevice);
  EXPECT(hipPeekAtLastError() == hipErrorInvalidDevice);
  EXPECT(hipGetLastError() == hipErrorInvalidDevice);
  OK(hipGetLastError());

  count<<<0, 64>>>(counter);
  EXPECT(bad_shape(hipGetLastError()));
  count<<<1, dim3(8, 0, 1)>>>(counter);
  EXPECT(bad_shape(hipGetLastError()));
  count<<<1, device.maxThreadsPerBlock + 1>>>(counter);
  EXPECT(bad_shape(hipGetLastError()));
  count<<<1, dim3(32, 32, 2)>>>(counter);
  EXPECT(bad_shape(hipGetLastError()));
  count<<<1, 64, 1 << 20>>>(counter);
  EXPECT(bad_shape(hipGetLastError()));

  count<<<1, device.maxThreadsPerBlock>>>(counter);
  OK(hipGetLastError());
  OK(hipMemcpy(&on_stack, counter, sizeof(int), hipMemcpyDeviceToHost));
  EXPECT(on_stack == device.maxThreadsPerBlock);
  puts("every mistake was refused");
}
