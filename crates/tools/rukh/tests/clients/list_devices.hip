// Prints the target and the name of each device. It has code for whatever it is built for.
#include "../programs/check.h"

__global__ void nothing() {}

int main() {
  int count;
  OK(hipGetDeviceCount(&count));
  for (int index = 0; index < count; index++) {
    hipDeviceProp_t device;
    OK(hipGetDeviceProperties(&device, index));
    printf("%s %s\n", device.gcnArchName, device.name);
  }
}
