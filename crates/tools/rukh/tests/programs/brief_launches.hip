// A launch that is known to be brief may run on the thread that makes it. That must not show.
#include <cfenv>
#include <pthread.h>
#include "check.h"

// Rounded to nearest, the sum is 1.
__global__ void add(float* out, float tiny, volatile int* gate) {
  while (!*gate) {}
  out[blockIdx.x] = 1 + tiny;
}

float* out;
int* gate;

int launch_many() {
  for (int round = 0; round < 300; round++) {
    out[0] = out[1] = 0;
    add<<<2, 1>>>(out, 1e-10f, gate);
    OK(hipDeviceSynchronize());
    EXPECT(out[0] == 1 && out[1] == 1);
  }
  return 0;
}

int main() {
  OK(hipHostMalloc(&out, 2 * sizeof *out));
  OK(hipHostMalloc(&gate, sizeof *gate));
  *gate = 1;
  fesetround(FE_UPWARD);
  EXPECT(launch_many() == 0);
  volatile float tiny = 1e-10f;
  EXPECT(1 + tiny > 1);

  // The same launch now waits for the host, which it must not keep from going on.
  *gate = 0, out[1] = 0;
  add<<<2, 1>>>(out, 1e-10f, gate);
  EXPECT(hipStreamQuery(nullptr) == hipErrorNotReady);
  *(volatile int*)gate = 1;
  OK(hipDeviceSynchronize());
  EXPECT(out[1] == 1);

  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 128 << 10);
  pthread_t thread;
  void* failed;
  EXPECT(pthread_create(&thread, &small, [](void*) { return (void*)(long)launch_many(); }, nullptr) == 0);
  EXPECT(pthread_join(thread, &failed) == 0 && !failed);
}
