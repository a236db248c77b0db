// A kernel that needs the host's services is stopped with a finding that says so.
// gpus: gfx1030
// prints: `printf`, `assert` and `malloc` in a kernel do not work yet
#include "check.h"

// finding: unsupported
__global__ void greet() { printf("hello\n"); }

int main() {
  greet<<<1, 1>>>();
  EXPECT(hipDeviceSynchronize() == hipErrorLaunchFailure);
}
