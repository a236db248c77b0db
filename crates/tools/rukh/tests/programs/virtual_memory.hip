// Two pieces of memory side by side are one range, memory mapped twice is the same, and what is unmapped faults.
// gpus: gfx90a
// prints: the mappings held
#include <vector>
#include "check.h"

__global__ void number(int* values) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  values[at] = at;  // finding: out-of-bounds
}

int main() {
  hipMemAllocationProp properties = {}, seen;
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
  size_t piece, before, after;
  char* base;
  hipMemGenericAllocationHandle_t handles[2], retained;
  OK(hipMemGetInfo(&before, &after));
  OK(hipMemGetAllocationGranularity(&piece, &properties, hipMemAllocationGranularityMinimum));
  OK(hipMemAddressReserve((void**)&base, 3 * piece, 1 << 20, nullptr, 0));
  for (auto& handle : handles) OK(hipMemCreate(&handle, piece, &properties, 0));
  for (int at = 0; at < 3; at++) OK(hipMemMap(base + at * piece, piece, 0, handles[at > 0], 0));
  EXPECT(size_t(base) % (1 << 20) == 0 && hipMemMap(base, piece, 0, handles[1], 0) == hipErrorInvalidValue);
  for (auto handle : handles) OK(hipMemRelease(handle));
  OK(hipMemRetainAllocationHandle(&retained, base + piece + 5));
  OK(hipMemGetAllocationPropertiesFromHandle(&seen, retained));
  EXPECT(retained == handles[1] && seen.type == properties.type && seen.location.type == hipMemLocationTypeDevice);
  OK(hipMemRelease(retained));

  const int count = piece / 4;
  std::vector<int> values(3 * count);
  EXPECT(hipMemcpy(values.data(), base, 4, hipMemcpyDeviceToHost) == hipErrorInvalidValue);
  OK(hipMemSetAccess(base, 3 * piece, &access, 1));
  number<<<2 * count / 64, 64>>>((int*)base);
  OK(hipMemcpy(values.data(), base, 3 * piece, hipMemcpyDeviceToHost));
  for (int at = 0; at < 3 * count; at++) EXPECT(values[at] == (at < 2 * count ? at : at - count));

  EXPECT(hipMemAddressFree(base, 3 * piece) == hipErrorInvalidValue);
  OK(hipMemUnmap(base + piece, 2 * piece));
  number<<<2 * count / 64, 64>>>((int*)base);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
  OK(hipMemUnmap(base, piece));
  OK(hipMemAddressFree(base, 3 * piece));
  OK(hipMemGetInfo(&after, nullptr));
  EXPECT(after == before);
  puts("the mappings held");
}
