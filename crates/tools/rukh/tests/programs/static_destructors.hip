// HIP calls work before main and from static destructors.
// prints: local static is right
// prints: global is right
#include "check.h"

__global__ void add(int* cell, int amount) { *cell += amount; }

// Destroyed after the program's code objects are unregistered, so it launches nothing.
struct Global {
  int* cell = nullptr;
  hipStream_t stream = nullptr;
  bool fine;
  Global() { fine = !hipMalloc(&cell, sizeof(int)) && !hipStreamCreate(&stream); }
  ~Global() {
    int value = 0;
    fine = fine && !hipMemcpy(&value, cell, sizeof value, hipMemcpyDeviceToHost);
    fine = fine && !hipStreamDestroy(stream) && !hipFree(cell);
    puts(fine && value == 123 ? "global is right" : "global is wrong");
  }
} global;

// Made in main, so it is destroyed while kernels can still be launched.
struct Local {
  ~Local() {
    add<<<1, 1, 0, global.stream>>>(global.cell, 23);
    puts(!hipGetLastError() && !hipStreamSynchronize(global.stream) ? "local static is right" : "local static is wrong");
  }
};

int main() {
  EXPECT(global.fine);
  OK(hipMemsetAsync(global.cell, 0, sizeof(int), global.stream));
  add<<<1, 1, 0, global.stream>>>(global.cell, 100);
  OK(hipStreamSynchronize(global.stream));
  static Local local;
}
