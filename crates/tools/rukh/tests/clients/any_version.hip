// Built against the header of any release of HIP, and linked with that release's soname. It prints the version.
#define __global__ __attribute__((global))
#if MAJOR < 5
// Old headers expect this of the compiler's wrappers.
__attribute__((device)) inline void* operator new(__SIZE_TYPE__, void* place) noexcept { return place; }
#endif
#include <hip/hip_runtime_api.h>
#include <dlfcn.h>
#include <cstdio>
#include <cstring>
#define OK(call) if (hipError_t e = (call)) return printf("%s: %s\n", #call, hipGetErrorName(e)), 1
#define EXPECT(truth) if (!(truth)) return printf("line %d: not true: %s\n", __LINE__, #truth), 1
#define BOTH(field, name, value) EXPECT(device.field == (value) && attribute(hipDeviceAttribute##name) == (value))

__global__ void square(int* values) { values[__builtin_amdgcn_workitem_id_x()] *= values[__builtin_amdgcn_workitem_id_x()]; }

int attribute(hipDeviceAttribute_t which) { int value = -1; return hipDeviceGetAttribute(&value, which, 0), value; }

int properties() {
  struct { hipDeviceProp_t device; char after[8]; } room;
  memset(&room, 0x55, sizeof room);
  hipDeviceProp_t& device = room.device;
  OK(hipGetDeviceProperties(&device, 0));
  EXPECT(room.after[0] == 0x55 && room.after[-1] == 0 && strstr(device.name, "Radeon VII") && device.totalGlobalMem == 1 << 30);
  EXPECT(device.arch.hasDoubles && device.arch.has3dGrid && !device.arch.hasSurfaceFuncs && device.isLargeBar == 1);
  BOTH(sharedMemPerBlock, MaxSharedMemoryPerBlock, 65536);
  BOTH(regsPerBlock, MaxRegistersPerBlock, 65536);
  BOTH(warpSize, WarpSize, 64);
  BOTH(maxThreadsPerBlock, MaxThreadsPerBlock, 1024);
  BOTH(maxThreadsDim[2], MaxBlockDimZ, 1024);
  BOTH(maxGridSize[0], MaxGridDimX, 0x7fffffff);
  BOTH(clockRate, ClockRate, 1750000);
  BOTH(memoryClockRate, MemoryClockRate, 1000000);
  BOTH(memoryBusWidth, MemoryBusWidth, 4096);
  BOTH(totalConstMem, TotalConstantMemory, 1 << 30);
  BOTH(major, ComputeCapabilityMajor, 9);
  BOTH(minor, ComputeCapabilityMinor, 0);
  BOTH(multiProcessorCount, MultiprocessorCount, 60);
  BOTH(l2CacheSize, L2CacheSize, 4 << 20);
  BOTH(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor, 2560);
  BOTH(concurrentKernels, ConcurrentKernels, 1);
  BOTH(pciBusID, PciBusId, 1);
  BOTH(maxSharedMemoryPerMultiProcessor, MaxSharedMemoryPerMultiprocessor, 65536);
  BOTH(canMapHostMemory, CanMapHostMemory, 1);
  BOTH(integrated, Integrated, 0);
  BOTH(cooperativeLaunch, CooperativeLaunch, 1);
  BOTH(memPitch, MaxPitch, 0x7fffffff);
  BOTH(texturePitchAlignment, TexturePitchAlignment, 256);
  BOTH(ECCEnabled, EccEnabled, 0);
  BOTH(cooperativeMultiDeviceUnmatchedSharedMem, CooperativeMultiDeviceUnmatchedSharedMem, 1);
#if MAJOR >= 4
  EXPECT(strcmp(device.gcnArchName, "gfx906:sramecc+:xnack-") == 0);
  BOTH(managedMemory, ManagedMemory, 1);
  BOTH(pageableMemoryAccess, PageableMemoryAccess, 0);
#endif
#if MAJOR >= 6
  BOTH(memoryPoolsSupported, MemoryPoolsSupported, 1);
  BOTH(unifiedAddressing, UnifiedAddressing, 1);
  BOTH(maxBlocksPerMultiProcessor, MaxBlocksPerMultiProcessor, 40);
  BOTH(sharedMemPerBlockOptin, SharedMemPerBlockOptin, 65536);
  BOTH(clockInstructionRate, ClockInstructionRate, 1000000);
  EXPECT(attribute(hipDeviceAttributeWallClockRate) == 100000);
#else
  EXPECT(device.gcnArch == 906);
#endif
  int chosen = -1;
  OK(hipChooseDevice(&chosen, &device));
  return chosen;
}

#if MAJOR >= 4
int graphs(int* values) {
  hipGraph_t graph;
  hipGraphExec_t executable;
  hipGraphNode_t node;
  hipMemsetParams fill = {};
  fill.dst = values, fill.elementSize = 4, fill.value = 9, fill.width = 4, fill.height = 1;
  OK(hipGraphCreate(&graph, 0));
  OK(hipGraphAddMemsetNode(&node, graph, nullptr, 0, &fill));
#if MAJOR >= 5
  hipGraphNodeType kind;
  OK(hipGraphNodeGetType(node, &kind));
  EXPECT(kind == hipGraphNodeTypeMemset);
#endif
  int expected = 9;
#if MAJOR >= 7
  static int destroyed;
  hipUserObject_t object;
  hipGraphNodeParams squaring = {hipGraphNodeTypeKernel};
  void* arguments[] = {&values};
  squaring.kernel = {dim3(4), nullptr, (void*)square, dim3(1), arguments, 0};
  hipGraphNode_t once, twice;
  OK(hipGraphAddNode(&once, graph, &node, 1, &squaring));
  OK(hipGraphAddNode(&twice, graph, &once, 1, &squaring));
  OK(hipUserObjectCreate(&object, nullptr, [](void*) { destroyed++; }, 1, hipUserObjectNoDestructorSync));
  OK(hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove));
#endif
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphDestroy(graph));
#if MAJOR >= 7
  OK(hipGraphNodeSetEnabled(executable, twice, 0));
  EXPECT(!destroyed);
  expected = 81;
#endif
  int seen;
  OK(hipGraphLaunch(executable, nullptr));
  OK(hipMemcpy(&seen, values + 3, 4, hipMemcpyDeviceToHost));
  OK(hipGraphExecDestroy(executable));
#if MAJOR >= 7
  EXPECT(destroyed == 1);
#endif
  EXPECT(seen == expected);
  return 0;
}
#endif

#if MAJOR >= 7
int newest_calls(int* values) {
  void *function, *arguments[] = {&values};
  hipDriverProcAddressQueryResult found;
  OK(hipGetProcAddress("hipGetDeviceProperties", &function, 700, 0, &found));
  EXPECT(function == (void*)hipGetDevicePropertiesR0600 && found == HIP_GET_PROC_ADDRESS_SUCCESS);
  EXPECT(hipGetProcAddress("malloc", &function, 700, 0, &found) && found == HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);

  hipFunction_t kernel;
  hipLaunchConfig_t runtime = {dim3(1), dim3(2), 0, nullptr, nullptr, 0};
  HIP_LAUNCH_CONFIG driver = {1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, 0};
  int seen[2];
  void *to = seen, *from = values;
  size_t size = sizeof seen, failed;
  OK(hipMemsetD2D32(values, 8, 3, 1, 2));
  OK(hipMemsetD32(values + 1, 5, 1));
  OK(hipLaunchKernelExC(&runtime, (void*)square, arguments));
  OK(hipGetFuncBySymbol(&kernel, (void*)square));
  OK(hipDrvLaunchKernelEx(&driver, kernel, arguments, nullptr));
  OK(hipMemcpyBatchAsync(&to, &from, &size, 1, nullptr, nullptr, 0, &failed, nullptr));
  OK(hipLaunchHostFunc(nullptr, [](void* seen) { ++*static_cast<int*>(seen); }, seen));
  OK(hipStreamSynchronize(hipStreamLegacy));
  EXPECT(seen[0] == 82 && seen[1] == 25);

  hipMemAllocationProp kind = {hipMemAllocationTypePinned, {hipMemHandleTypeNone}, {hipMemLocationTypeDevice, 0}};
  OK(hipMemGetAllocationGranularity(&size, &kind, hipMemAllocationGranularityMinimum));
  return 0;
}
#endif

int main() {
  int version, by_plain_name, host[4] = {1, 2, 3, 4}, *values;
  OK(hipRuntimeGetVersion(&version));
  auto plain = reinterpret_cast<decltype(&hipRuntimeGetVersion)>(dlsym(dlopen("libamdhip64.so", RTLD_NOW), "hipRuntimeGetVersion"));
  OK(plain(&by_plain_name));
  EXPECT(by_plain_name == version && !dlsym(RTLD_DEFAULT, "hipGetDevicePropertiesR0600") == (MAJOR < 6));
  EXPECT(properties() == 0);

  OK(hipMalloc((void**)&values, sizeof host));
  OK(hipMemcpy(values, host, sizeof host, hipMemcpyHostToDevice));
  square<<<1, 4>>>(values);
  HIP_MEMCPY3D copy = {};
  copy.srcMemoryType = hipMemoryTypeDevice, copy.srcDevice = values, copy.srcPitch = 8, copy.srcHeight = 1, copy.srcXInBytes = 4;
  copy.dstMemoryType = hipMemoryTypeHost, copy.dstHost = host, copy.dstPitch = 4, copy.dstHeight = 1;
  copy.WidthInBytes = 4, copy.Height = 1, copy.Depth = 2;
  OK(hipDrvMemcpy3D(&copy));
  EXPECT(host[0] == 4 && host[1] == 16 && host[2] == 3);

  hipPointerAttribute_t pointer;
  OK(hipPointerGetAttributes(&pointer, values));
#if MAJOR >= 6
  EXPECT(pointer.type == hipMemoryTypeDevice && !hipPointerGetAttributes(&pointer, host) && pointer.type == hipMemoryTypeUnregistered);
#else
  EXPECT(pointer.memoryType == hipMemoryTypeDevice && hipPointerGetAttributes(&pointer, host) == hipErrorInvalidValue);
#endif
  EXPECT(hipSetDevice(9) == hipErrorInvalidDevice && !hipSetDevice(0));
  EXPECT(hipGetLastError() == (MAJOR >= 7 ? hipErrorInvalidDevice : hipSuccess) && !hipGetLastError());
#if MAJOR >= 4
  EXPECT(graphs(values) == 0);
#endif
#if MAJOR >= 7
  EXPECT(newest_calls(values) == 0);
#endif
  printf("%d\n", version);
}
