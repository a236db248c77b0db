// A kernel reads a mapping that it may only read, and faults when it writes there, also just after writing beside it.
// prints: which the device may only read
// prints: all is as expected
#include "check.h"

__global__ void shift(int* to, const int* from, int count) {
  for (int at = threadIdx.x; at < count; at += blockDim.x)
    to[at] = from[at] + 1;  // finding: out-of-bounds
}

int main() {
  const int page = 4096, words = page / sizeof(int);
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  int *first, *out, seen[2 * words];
  OK(hipMalloc(&out, 2 * page));
  OK(hipMemAddressReserve(reinterpret_cast<void**>(&first), 2 * page, 0, nullptr, 0));
  int* const second = first + words;
  for (int* address : {first, second}) {
    hipMemGenericAllocationHandle_t memory;
    OK(hipMemCreate(&memory, page, &properties, 0));
    OK(hipMemMap(address, page, 0, memory, 0));
  }
  hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
  OK(hipMemSetAccess(first, 2 * page, &access, 1));
  OK(hipMemsetD32(first, 5, 2 * words));
  OK(hipDeviceSynchronize());
  access.flags = hipMemAccessFlagsProtRead;
  OK(hipMemSetAccess(second, page, &access, 1));

  shift<<<1, 64>>>(out, first, 2 * words);
  shift<<<1, 64>>>(first, second, words);
  OK(hipMemcpy(seen, first, sizeof seen, hipMemcpyDeviceToHost));
  EXPECT(seen[words - 1] == 6 && seen[words] == 5);
  EXPECT(hipMemcpy(first, seen, sizeof seen, hipMemcpyHostToDevice) == hipErrorInvalidValue);
  EXPECT(hipMemset(second, 0, page) == hipErrorInvalidValue);
  static const int constant = 1;
  EXPECT(hipMemcpy(const_cast<int*>(&constant), out, sizeof constant, hipMemcpyDeviceToHost) == hipErrorInvalidValue);

  shift<<<1, 64>>>(first, out, 2 * words);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress && second[0] == 5);
  puts("all is as expected");
}
