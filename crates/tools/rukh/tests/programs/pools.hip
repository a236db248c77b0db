// A pool reuses memory in the order of a stream, keeps what its threshold says, and lends to the devices it is told.
// gpus: gfx900
// rukh: --gpu gfx900,gfx900 --memory 64M
// prints: the pools kept count
#include "check.h"

__global__ void tally(int* scratch, int value, int* total) { *scratch = value, __threadfence(), *total += *scratch; }

uint64_t figure(hipMemPool_t pool, hipMemPoolAttr which) { uint64_t value = 1; return hipMemPoolGetAttribute(pool, which, &value), value; }

int main() {
  const size_t large = 40 << 20;
  int *total, *block, *again;
  hipStream_t stream, other;
  hipMemPool_t pool;
  OK(hipHostMalloc(&total, 4));
  *total = 0;
  for (hipStream_t* each : {&stream, &other}) OK(hipStreamCreateWithFlags(each, hipStreamNonBlocking));
  // No two of these fit at once, and nothing waits.
  for (int round = 1; round <= 100; round++) {
    OK(hipMallocAsync((void**)&block, large + round / 50, stream));
    tally<<<1, 1, 0, stream>>>(block, round, total);
    OK(hipFreeAsync(block, stream));
  }
  EXPECT(hipFreeAsync(block, stream) == hipErrorInvalidValue);
  OK(hipStreamSynchronize(stream));
  OK(hipDeviceGetDefaultMemPool(&pool, 0));
  EXPECT(*total == 5050 && figure(pool, hipMemPoolAttrReservedMemCurrent) == 0 && figure(pool, hipMemPoolAttrUsedMemHigh) >= large);
  EXPECT(hipMemPoolDestroy(pool) == hipErrorInvalidValue);

  hipMemPoolProps properties = {hipMemAllocationTypePinned, hipMemHandleTypeNone, {hipMemLocationTypeDevice, 1}};
  hipMemAccessDesc access = {{hipMemLocationTypeDevice, 0}, hipMemAccessFlagsProtReadWrite};
  uint64_t threshold = UINT64_MAX;
  OK(hipMemPoolCreate(&pool, &properties));
  OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
  OK(hipMemPoolSetAccess(pool, &access, 1));
  OK(hipMallocFromPoolAsync((void**)&block, 4096, pool, stream));
  OK(hipStreamWaitValue32(stream, total, 0, hipStreamWaitValueEq, ~0u));
  tally<<<1, 1, 0, stream>>>(block, 7, total);
  OK(hipFreeAsync(block, stream));
  OK(hipMallocFromPoolAsync((void**)&again, 4096, pool, other));
  EXPECT(again != block);
  OK(hipStreamWriteValue32(other, total, 0, 0));
  OK(hipFree(again));
  OK(hipStreamSynchronize(stream));
  EXPECT(*total == 7 && figure(pool, hipMemPoolAttrReservedMemCurrent) == 8192 && figure(pool, hipMemPoolAttrUsedMemCurrent) == 0);
  OK(hipMemPoolTrimTo(pool, 4096));
  EXPECT(figure(pool, hipMemPoolAttrReservedMemCurrent) == 4096);
  OK(hipMemPoolDestroy(pool));
  EXPECT(hipMallocFromPoolAsync((void**)&block, 4096, pool, stream) == hipErrorInvalidValue);
  puts("the pools kept count");
}
