// The mistakes that would hang a real RCCL. Each leaves a result unwritten after a call that succeeded.
// gpus: gfx900
// rukh: --gpu gfx900,gfx900
// cc: -ldl
// finding: not-done
// prints: ncclAllReduce was not done: the ranks disagree
// prints: ncclBroadcast was not done: the ranks disagree
// prints: ncclRecv was not done: rank 1 sends 8 bytes, and rank 0 takes 4
// prints: ncclRecv was not done: rank 1 will never make the call, since its communicator was destroyed
// prints: ncclRecv was not done: rank 1 will never make the call, since its communicator was aborted
// prints: ncclRecv was not done: rank 1 will never make the call, since a process has ended while it was joining
// prints: all failed as they should
#include "check.h"
#include "rccl.h"
#include <sys/wait.h>
#include <unistd.h>

const size_t ONE = 1;
const int UNWRITTEN = -1;
void *comms[2];
hipStream_t streams[2];
int *in;
int *out;

int receive() { return rccl("ncclRecv", out, ONE, INT, 1, comms[0], streams[0]); }

bool has_failed(int expected = INVALID_USAGE) {
  int error = 0;
  for (hipStream_t stream : streams)
    if (hipStreamSynchronize(stream) != hipSuccess) return false;
  return rccl("ncclCommGetAsyncError", comms[0], &error) == 0 && error == expected && *out == UNWRITTEN;
}

int main() {
  Id id;
  EXPECT(rccl("ncclGetUniqueId", &id) == 0);
  if (fork() == 0) _exit(rccl("ncclCommInitRank", &comms[1], 2, id, 1));
  int status;
  EXPECT(wait(&status) > 0 && WEXITSTATUS(status) == 0);

  for (int rank : {1, 0}) {
    OK(hipSetDevice(rank));
    OK(hipStreamCreate(&streams[rank]));
  }
  OK(hipHostMalloc(&in, 2 * sizeof(int)));
  OK(hipHostMalloc(&out, sizeof(int)));
  *out = UNWRITTEN;
  EXPECT(rccl("ncclCommInitRank", &comms[0], 2, id, 0) == 0 && receive() == 0 && has_failed(REMOTE_ERROR));

  // What was queued behind the failure is not done either.
  EXPECT(rccl("ncclCommInitAll", comms, 2, nullptr) == 0);
  EXPECT(rccl("ncclAllReduce", in, out, ONE, INT, SUM, comms[0], streams[0]) == 0);
  EXPECT(rccl("ncclBroadcast", in, out, ONE, INT, 0, comms[0], streams[0]) == 0);
  EXPECT(rccl("ncclAllReduce", in, out, ONE, INT, MAX, comms[1], streams[1]) == 0 && has_failed());

  EXPECT(rccl("ncclCommInitAll", comms, 2, nullptr) == 0 && receive() == 0);
  EXPECT(rccl("ncclSend", in, 2 * ONE, INT, 0, comms[1], streams[1]) == 0 && has_failed());

  for (const char *end : {"ncclCommDestroy", "ncclCommAbort"}) {
    EXPECT(rccl("ncclCommInitAll", comms, 2, nullptr) == 0 && receive() == 0);
    EXPECT(rccl(end, comms[1]) == 0 && has_failed());
  }
  puts("all failed as they should");
}
