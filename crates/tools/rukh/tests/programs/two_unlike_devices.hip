// Two devices of different targets each run their own code, keep their own symbols and copy to each other.
// gpus: gfx1030
// cc: --offload-arch=gfx803
// rukh: --gpu gfx1030,gfx803
// prints: both devices are right
#include "check.h"

__device__ int launches;

__global__ void append_target(int* values) {
#ifdef __gfx803__
  const int target = 803;
#else
  const int target = 1030;
#endif
  values[threadIdx.x] = values[threadIdx.x] * 10000 + target;
  if (threadIdx.x == 0) launches++;
}

int main() {
  int devices, target[2], *values[2], host[100];
  OK(hipGetDeviceCount(&devices));
  EXPECT(devices == 2);
  for (int d = 0; d < 2; d++) {
    hipDeviceProp_t device;
    OK(hipGetDeviceProperties(&device, d));
    EXPECT(sscanf(device.gcnArchName, "gfx%d", &target[d]) == 1);
    EXPECT(device.warpSize == (target[d] == 803 ? 64 : 32));
    OK(hipSetDevice(d));
    OK(hipMalloc(&values[d], sizeof host));
  }
  EXPECT(target[0] + target[1] == 803 + 1030);

  for (int i = 0; i < 100; i++) host[i] = i % 20;
  OK(hipSetDevice(0));
  OK(hipMemcpy(values[0], host, sizeof host, hipMemcpyHostToDevice));
  append_target<<<1, 100>>>(values[0]);
  OK(hipDeviceSynchronize());
  OK(hipMemcpyPeer(values[1], 1, values[0], 0, sizeof host));
  OK(hipDeviceSynchronize());
  OK(hipSetDevice(1));
  append_target<<<1, 100>>>(values[1]);
  OK(hipMemcpy(host, values[1], sizeof host, hipMemcpyDeviceToHost));
  for (int i = 0; i < 100; i++) EXPECT(host[i] == (i % 20 * 10000 + target[0]) * 10000 + target[1]);
  for (int d = 0; d < 2; d++) {
    int count = -1;
    OK(hipSetDevice(d));
    OK(hipMemcpyFromSymbol(&count, HIP_SYMBOL(launches), sizeof count));
    EXPECT(count == 1);
  }
  puts("both devices are right");
}
