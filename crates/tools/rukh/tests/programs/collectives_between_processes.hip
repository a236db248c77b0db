// Three processes, of which the first has two ranks. Each checks its own results against the host's arithmetic.
// gpus: gfx1030
// cc: -ldl -lpthread
// prints: all ranks were right
#include "check.h"
#include "rccl.h"
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

const int RANKS = 4;
// More than a socket's buffer holds.
const size_t COUNT = 100000;
const size_t ONE = 1;

int value(int rank, size_t at) { return rank * 1000 + at % 997; }

int be_rank(Id id, int rank) {
  void *comm;
  hipStream_t stream;
  int *in, *out;
  OK(hipStreamCreate(&stream));
  OK(hipHostMalloc(&in, RANKS * COUNT * sizeof(int)));
  OK(hipHostMalloc(&out, RANKS * COUNT * sizeof(int)));
  for (size_t at = 0; at < RANKS * COUNT; at++) in[at] = out[at] = value(rank, at);
  EXPECT(rccl("ncclCommInitRank", &comm, RANKS, id, rank) == 0);
  auto sum = [](size_t at) { return value(0, at) + value(1, at) + value(2, at) + value(3, at); };

  EXPECT(rccl("ncclAllReduce", out, out, COUNT, INT, SUM, comm, stream) == 0);
  OK(hipStreamSynchronize(stream));
  for (size_t at = 0; at < COUNT; at++) EXPECT(out[at] == sum(at));

  EXPECT(rccl("ncclReduceScatter", in, out, COUNT, INT, SUM, comm, stream) == 0);
  OK(hipStreamSynchronize(stream));
  for (size_t at = 0; at < COUNT; at++) EXPECT(out[at] == sum(rank * COUNT + at));

  EXPECT(rccl("ncclAllToAll", in, out, COUNT, INT, comm, stream) == 0);
  OK(hipStreamSynchronize(stream));
  for (size_t at = 0; at < RANKS * COUNT; at++) EXPECT(out[at] == value(at / COUNT, rank * COUNT + at % COUNT));

  EXPECT(rccl("ncclReduce", in, out, COUNT, INT, MAX, 2, comm, stream) == 0);
  EXPECT(rccl("ncclBcast", out, COUNT, INT, 2, comm, stream) == 0);
  OK(hipStreamSynchronize(stream));
  for (size_t at = 0; at < COUNT; at++) EXPECT(out[at] == value(3, at));

  // A ring.
  int before = (rank + RANKS - 1) % RANKS;
  EXPECT(rccl("ncclGroupStart") == 0);
  EXPECT(rccl("ncclSend", in, COUNT, INT, (rank + 1) % RANKS, comm, stream) == 0);
  EXPECT(rccl("ncclRecv", out, COUNT, INT, before, comm, stream) == 0);
  EXPECT(rccl("ncclGroupEnd") == 0);
  OK(hipStreamSynchronize(stream));
  for (size_t at = 0; at < COUNT; at++) EXPECT(out[at] == value(before, at));

  // Each rank has its own factor. The host's is read at once, and the device's when the collective runs.
  int op;
  int *factor = out + COUNT;
  int on_host = rank % 2;
  *factor = on_host ? rank + 1 : -1;
  EXPECT(rccl("ncclRedOpCreatePreMulSum", &op, factor, INT, on_host, comm) == 0);
  *factor = on_host ? -1 : rank + 1;
  EXPECT(rccl("ncclAllReduce", in, out, ONE, DOUBLE, op, comm, stream) == INVALID_ARGUMENT);
  EXPECT(rccl("ncclAllReduce", in, out, COUNT, INT, op, comm, stream) == 0);
  EXPECT(rccl("ncclRedOpDestroy", op, comm) == 0);
  OK(hipStreamSynchronize(stream));
  for (size_t at = 0; at < COUNT; at++)
    EXPECT(out[at] == value(0, at) + 2 * value(1, at) + 3 * value(2, at) + 4 * value(3, at));

  // Rank 1 stays out, and the others are in the reverse order.
  void *part;
  EXPECT(rccl("ncclCommSplit", comm, rank == 1 ? -1 : 7, -rank, &part, nullptr) == 0);
  EXPECT((part == nullptr) == (rank == 1));
  if (part) {
    EXPECT(rccl("ncclAllGather", in, out, ONE, INT, part, stream) == 0 && rccl("ncclCommDestroy", part) == 0);
    OK(hipStreamSynchronize(stream));
    EXPECT(out[0] == value(3, 0) && out[1] == value(2, 0) && out[2] == value(0, 0));
  }
  return rccl("ncclCommDestroy", comm);
}

int main() {
  Id id;
  EXPECT(rccl("ncclGetUniqueId", &id) == 0);
  for (int rank : {2, 3})
    if (fork() == 0) exit(be_rank(id, rank));
  int status;
  std::thread second([&] { status = be_rank(id, 1); });
  EXPECT(be_rank(id, 0) == 0);
  second.join();
  EXPECT(status == 0);
  for (int child = 0; child < 2; child++) EXPECT(wait(&status) > 0 && status == 0);
  puts("all ranks were right");
}
