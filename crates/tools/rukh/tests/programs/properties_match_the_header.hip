// The structures and numbers that rukh declares for itself are those of HIP's header.
// gpus: gfx90a
// rukh: --memory 1G
// prints: the header agrees
#include <cstring>
#include "check.h"

// It asks before the program's code is registered.
const int early_wave_size = [] { int size = 0; return hipDeviceGetAttribute(&size, hipDeviceAttributeWarpSize, 0), size; }();

__global__ void __launch_bounds__(128) with_tile(int* out) {
  __shared__ int tile[100];
  tile[threadIdx.x] = *out;
  __syncthreads();
  *out = tile[5];
}

int attribute(hipDeviceAttribute_t which) { int value = -1; return hipDeviceGetAttribute(&value, which, 0), value; }
#define BOTH(field, name, value) EXPECT(device.field == (value) && attribute(hipDeviceAttribute##name) == (value))
#define NAMED(error) EXPECT(strcmp(hipGetErrorName(error), #error) == 0)

int main() {
  struct { hipDeviceProp_t device; char after[8]; } room;
  memset(&room, 0x55, sizeof room);
  hipDeviceProp_t& device = room.device;
  OK(hipGetDeviceProperties(&device, 0));
  EXPECT(room.after[0] == 0x55 && early_wave_size == 64);
  EXPECT(strstr(device.name, "rukh") && strcmp(device.gcnArchName, "gfx90a:sramecc+:xnack-") == 0);
  EXPECT(device.arch.hasDoubles && device.arch.has3dGrid && !device.arch.hasSurfaceFuncs && !device.arch.hasDynamicParallelism);
  BOTH(totalGlobalMem, TotalGlobalMem, 1 << 30);
  BOTH(sharedMemPerBlock, MaxSharedMemoryPerBlock, 65536);
  BOTH(regsPerBlock, MaxRegistersPerBlock, 65536);
  BOTH(warpSize, WarpSize, 64);
  BOTH(maxThreadsPerBlock, MaxThreadsPerBlock, 1024);
  BOTH(maxThreadsDim[2], MaxBlockDimZ, 1024);
  BOTH(maxGridSize[0], MaxGridDimX, 0x7fffffff);
  BOTH(clockRate, ClockRate, 1700000);
  BOTH(memoryClockRate, MemoryClockRate, 1600000);
  BOTH(memoryBusWidth, MemoryBusWidth, 4096);
  BOTH(totalConstMem, TotalConstantMemory, 1 << 30);
  BOTH(major, ComputeCapabilityMajor, 9);
  BOTH(minor, ComputeCapabilityMinor, 0);
  BOTH(multiProcessorCount, MultiprocessorCount, 104);
  BOTH(l2CacheSize, L2CacheSize, 8 << 20);
  BOTH(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor, 2048);
  BOTH(clockInstructionRate, ClockInstructionRate, 1000000);
  BOTH(concurrentKernels, ConcurrentKernels, 1);
  BOTH(pciBusID, PciBusId, 1);
  BOTH(maxSharedMemoryPerMultiProcessor, MaxSharedMemoryPerMultiprocessor, 65536);
  BOTH(canMapHostMemory, CanMapHostMemory, 1);
  BOTH(gcnArch, GcnArch, 910);
  BOTH(integrated, Integrated, 0);
  BOTH(cooperativeLaunch, CooperativeLaunch, 1);
  BOTH(memPitch, MaxPitch, 0x7fffffff);
  BOTH(texturePitchAlignment, TexturePitchAlignment, 256);
  BOTH(isLargeBar, IsLargeBar, 1);
  BOTH(managedMemory, ManagedMemory, 1);
  BOTH(concurrentManagedAccess, ConcurrentManagedAccess, 1);
  BOTH(pageableMemoryAccessUsesHostPageTables, PageableMemoryAccessUsesHostPageTables, 0);
  EXPECT(attribute(hipDeviceAttributeUnifiedAddressing) == 1 && attribute(hipDeviceAttributeMemoryPoolsSupported) == 1);

  hipFuncAttributes kernel;
  OK(hipFuncGetAttributes(&kernel, reinterpret_cast<const void*>(with_tile)));
  EXPECT(kernel.sharedSizeBytes == 400 && kernel.maxThreadsPerBlock == 128 && kernel.maxDynamicSharedSizeBytes == 65136);

  char* pinned;
  hipPointerAttribute_t pointer;
  OK(hipHostMalloc(&pinned, 100, hipHostMallocMapped));
  OK(hipPointerGetAttributes(&pointer, pinned + 5));
  EXPECT(pointer.memoryType == hipMemoryTypeHost && pointer.hostPointer == pinned + 5 && pointer.allocationFlags == hipHostMallocMapped);

  NAMED(hipSuccess); NAMED(hipErrorInvalidValue); NAMED(hipErrorOutOfMemory); NAMED(hipErrorNotInitialized);
  NAMED(hipErrorInvalidConfiguration); NAMED(hipErrorInvalidPitchValue); NAMED(hipErrorInvalidSymbol);
  NAMED(hipErrorInvalidMemcpyDirection); NAMED(hipErrorMissingConfiguration); NAMED(hipErrorInvalidDeviceFunction);
  NAMED(hipErrorNoDevice); NAMED(hipErrorInvalidDevice); NAMED(hipErrorInvalidImage); NAMED(hipErrorNoBinaryForGpu);
  NAMED(hipErrorFileNotFound); NAMED(hipErrorInvalidHandle); NAMED(hipErrorNotFound); NAMED(hipErrorNotReady);
  NAMED(hipErrorIllegalAddress); NAMED(hipErrorLaunchOutOfResources); NAMED(hipErrorPeerAccessAlreadyEnabled);
  NAMED(hipErrorPeerAccessNotEnabled); NAMED(hipErrorHostMemoryAlreadyRegistered); NAMED(hipErrorHostMemoryNotRegistered);
  NAMED(hipErrorLaunchFailure); NAMED(hipErrorNotSupported); NAMED(hipErrorUnknown);

  EXPECT(hipDestroyExternalMemory(nullptr) == hipErrorNotSupported && hipGetLastError() == hipErrorNotSupported);
  puts("the header agrees");
}
