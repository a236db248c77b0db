// A rank is killed while the other waits for it.
// gpus: gfx1030
// cc: -ldl
// finding: not-done
// prints: ncclAllReduce was not done: rank 1 will never make the call, since its process has ended
// prints: the other rank got an error
#include "check.h"
#include "rccl.h"
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

int main() {
  Id id;
  EXPECT(rccl("ncclGetUniqueId", &id) == 0);
  pid_t child = fork();
  if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  void *comm;
  int *value;
  OK(hipHostMalloc(&value, sizeof(int)));
  *value = 21;
  EXPECT(rccl("ncclCommInitRank", &comm, 2, id, child == 0 ? 1 : 0) == 0);
  auto all_reduce = [&] { return rccl("ncclAllReduce", value, value, size_t(1), INT, SUM, comm, nullptr); };
  EXPECT(all_reduce() == 0);
  OK(hipDeviceSynchronize());
  EXPECT(*value == 42);
  if (child == 0) pause();

  EXPECT(all_reduce() == 0 && kill(child, SIGKILL) == 0);
  OK(hipDeviceSynchronize());
  int error;
  EXPECT(rccl("ncclCommGetAsyncError", comm, &error) == 0 && error == REMOTE_ERROR && all_reduce() == REMOTE_ERROR);
  puts("the other rank got an error");
}
