// Grids on two devices meet at a barrier. Contexts choose the device, and advice about managed memory is kept by page.
// gpus: gfx906
// rukh: --gpu gfx906,gfx906
// prints: the grids met
#include "check.h"
#include <hip/hip_cooperative_groups.h>

__global__ void exchange(int* ranks, int* mirrored) {
  auto all = cooperative_groups::this_multi_grid();
  ranks[all.thread_rank()] = all.thread_rank();
  all.sync();
  mirrored[all.thread_rank()] = ranks[all.size() - 1 - all.thread_rank()];
}

int main() {
  int *ranks, *mirrored, device, place;
  OK(hipMallocManaged(&ranks, 8192));
  OK(hipMallocManaged(&mirrored, 8192));
  void* arguments[] = {&ranks, &mirrored};
  hipLaunchParams parts[2];
  hipCtx_t context;
  for (int at = 0; at < 2; at++) {
    OK(hipCtxCreate(&context, 0, at));
    parts[at] = {(void*)exchange, dim3(3), dim3(128), arguments, 0, nullptr};
    OK(hipStreamCreate(&parts[at].stream));
  }
  OK(hipCtxPopCurrent(&context));
  OK(hipGetDevice(&device));
  EXPECT(device == 0 && hipGetStreamDeviceId(parts[1].stream) == 1);
  OK(hipLaunchCooperativeKernelMultiDevice(parts, 2, 0));
  OK(hipStreamSynchronize(parts[0].stream));
  for (int at = 0; at < 768; at++) EXPECT(mirrored[at] == 767 - at);

  OK(hipMemAdvise(ranks + 1024, 4, hipMemAdviseSetPreferredLocation, 1));
  auto preferred = [&](int* start, size_t size) { return hipMemRangeGetAttribute(&place, 4, hipMemRangeAttributePreferredLocation, start, size), place; };
  EXPECT(preferred(ranks + 1024, 4096) == 1 && preferred(ranks, 8192) == hipInvalidDeviceId);
  puts("the grids met");
}
