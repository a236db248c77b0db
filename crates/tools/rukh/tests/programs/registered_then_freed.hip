// Memory that the program registers and then gives back to the host kills nothing. As on a card, a store to it
// goes nowhere. What it held is gone, so a load is a finding.
// gpus: gfx1030
// prints: which the program has freed since it registered it
// prints: a queued copy or fill uses registered memory
// prints: the write was dropped
// prints: still alive
#include "check.h"
#include <sys/mman.h>
#include <unistd.h>

const size_t BYTES = 1 << 20;

__global__ void put(int* words) { words[threadIdx.x] = 7; }
__global__ void get(int* to, const int* words) { to[threadIdx.x] = words[threadIdx.x]; }  // finding: use-after-free

static void wait_for_flag(hipStream_t, hipError_t, void* flag) { while (!*static_cast<volatile int*>(flag)) usleep(100); }

static int* registered() {
  void* memory = mmap(nullptr, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return hipHostRegister(memory, BYTES, 0) ? nullptr : static_cast<int*>(memory);
}

// As an allocator does that keeps the addresses. Nothing else can then be mapped there while the test runs.
static void give_back(int* memory) { mmap(memory, BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0); }

int main() {
  int *on_device, *host = registered();
  OK(hipMalloc(&on_device, BYTES));
  put<<<1, 64>>>(host);
  OK(hipDeviceSynchronize());
  EXPECT(host[63] == 7);

  static volatile int is_freed;
  OK(hipStreamAddCallback(nullptr, wait_for_flag, const_cast<int*>(&is_freed), 0));
  OK(hipMemcpyAsync(host, on_device, BYTES, hipMemcpyDeviceToHost, nullptr));
  give_back(host);
  is_freed = 1;
  OK(hipDeviceSynchronize());
  EXPECT(hipMemcpy(on_device, host, BYTES, hipMemcpyHostToDevice) == hipErrorInvalidValue);
  put<<<1, 64>>>(host);
  OK(hipDeviceSynchronize());
  get<<<1, 64>>>(on_device, host);
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
  OK(hipDeviceReset());

  // The host is likely to give the next allocation the same addresses.
  munmap(registered(), BYTES);
  OK(hipMalloc(&on_device, BYTES / 2));
  put<<<1, 64>>>(on_device + 1024);
  OK(hipFree(on_device));
  puts("still alive");
}
