// Calls whose work AMD's runtime has done when they return, although its manual would let them return sooner.
// Each comes behind a callback that holds its stream up, so one that does not wait leaves its result unwritten.
// gpus: gfx1030
// prints: printed before the reset
#include "check.h"
#include <unistd.h>

static void hold_up(hipStream_t, hipError_t, void*) { usleep(50000); }
static void wait_for_flag(hipStream_t, hipError_t, void* flag) { while (!*static_cast<volatile int*>(flag)) usleep(100); }

__global__ void mark(int* seen) { *seen = 9; }
__global__ void count(int* total) { atomicAdd(total, 1); }
__global__ void say() { printf("printed before the reset\n"); }

static hipStream_t aside;
static int* pinned;

// Reads through a stream that waits for no other.
static int peek(const int* word) {
  if (hipMemcpyAsync(pinned, word, sizeof *word, hipMemcpyDeviceToHost, aside) || hipStreamSynchronize(aside)) return -1;
  return *pinned;
}

static int fills() {
  int *plain, *fine;
  OK(hipMalloc(&plain, 64));
  OK(hipExtMallocWithFlags(reinterpret_cast<void**>(&fine), 64, hipDeviceMallocFinegrained));
  for (int* word : {plain + 4, fine}) {
    OK(hipStreamAddCallback(nullptr, hold_up, nullptr, 0));
    OK(hipMemset(word, 1, sizeof *word));
    EXPECT(peek(word) == 0x01010101);
    OK(hipStreamAddCallback(nullptr, hold_up, nullptr, 0));
    OK(hipMemset2D(word, 8, 2, 4, 2));
    EXPECT(peek(word + 2) == 0x02020202);
  }

  // On an idle device, no kernel that is launched later overtakes a fill.
  for (int round = 0; round < 300; round++) {
    OK(hipMemset(plain, 0, sizeof *plain));
    count<<<1, 1, 0, aside>>>(plain);
    OK(hipDeviceSynchronize());
    EXPECT(peek(plain) == 1);
  }

  // Behind other work, a fill from the start of ordinary memory returns at once. Else this would never end.
  static volatile int has_returned;
  OK(hipStreamAddCallback(nullptr, wait_for_flag, const_cast<int*>(&has_returned), 0));
  OK(hipMemset(plain, 3, sizeof *plain));
  has_returned = 1;
  OK(hipDeviceSynchronize());
  EXPECT(peek(plain) == 0x03030303);
  return 0;
}

static int copies() {
  int *on_device, *managed, pageable = 7;
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  OK(hipMalloc(&on_device, sizeof *on_device));
  OK(hipMallocManaged(&managed, sizeof *managed));
  pinned[1] = *managed = 7;
  for (const int* from : {&pageable, pinned + 1, managed}) {
    pinned[2] = 0;
    OK(hipStreamAddCallback(stream, hold_up, nullptr, 0));
    OK(hipMemcpyAsync(pinned + 2, from, sizeof *from, hipMemcpyDefault, stream));
    EXPECT(pinned[2] == 7);
  }

  // Before HIP 6.4, a copy from pageable memory is done on return, however small it is.
  OK(hipStreamAddCallback(stream, hold_up, nullptr, 0));
  OK(hipMemcpyAsync(on_device, &pageable, sizeof pageable, hipMemcpyHostToDevice, stream));
  EXPECT(peek(on_device) == 7);

  OK(hipStreamAddCallback(stream, hold_up, nullptr, 0));
  mark<<<1, 1, 0, stream>>>(pinned + 2);
  OK(hipStreamDestroy(stream));
  EXPECT(pinned[2] == 9);
  return 0;
}

int main() {
  OK(hipStreamCreateWithFlags(&aside, hipStreamNonBlocking));
  OK(hipHostMalloc(&pinned, 3 * sizeof *pinned));
  EXPECT(fills() == 0 && copies() == 0);
  OK(hipStreamAddCallback(aside, hold_up, nullptr, 0));
  say<<<1, 1, 0, aside>>>();
  OK(hipDeviceReset());
}
