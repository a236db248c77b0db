// A kernel reaches the host's memory only while it is registered, and another device's only as its peer.
// gpus: gfx1030
// rukh: --gpu gfx1030,gfx1030
// prints: hipDeviceEnablePeerAccess makes it reachable
// prints: only mapped memory was reached
#include <vector>
#include "check.h"

// One instruction has one finding, so each kind of memory gets its own.
template <bool is_remote> __global__ void increment(int* cell) {
  ++*cell;  // finding: out-of-bounds
}

template <bool is_remote = false> hipError_t touch(int* cell) {
  increment<is_remote><<<1, 1>>>(cell);
  return hipDeviceSynchronize();
}

int main() {
  std::vector<int> host(5000);
  int *remote, value = 0;
  OK(hipHostRegister(host.data(), 5000 * sizeof(int), 0));
  EXPECT(hipHostRegister(&host[10], 4, 0) == hipErrorHostMemoryAlreadyRegistered);
  OK(touch(&host[4999]));
  OK(hipHostUnregister(host.data()));
  EXPECT(touch(&host[4999]) == hipErrorIllegalAddress && host[4999] == 1);
  EXPECT(hipStreamSynchronize(nullptr) == hipErrorIllegalAddress);
  EXPECT(hipMemcpy(&value, host.data(), sizeof value, hipMemcpyHostToHost) == hipErrorIllegalAddress);

  OK(hipSetDevice(1));
  OK(hipMalloc(&remote, sizeof value));
  OK(hipMemcpy(remote, &value, sizeof value, hipMemcpyHostToDevice));
  OK(hipSetDevice(0));
  OK(hipDeviceReset());
  OK(hipDeviceEnablePeerAccess(1, 0));
  OK(touch<true>(remote));
  OK(hipDeviceDisablePeerAccess(1));
  EXPECT(touch<true>(remote) == hipErrorIllegalAddress);
  OK(hipSetDevice(1));
  OK(hipMemcpy(&value, remote, sizeof value, hipMemcpyDeviceToHost));
  EXPECT(value == 1);
  puts("only mapped memory was reached");
}
