// RCCL between three devices: every collective, in groups and from threads, and calls that are refused.
// gpus: gfx900
// rukh: --gpu gfx900,gfx900,gfx900
// cc: -ldl -pthread
// prints: mscclUnloadAlgo is not supported
#include "check.h"
#include "rccl.h"
#include <thread>

const int N = 3;
const size_t COUNT = 9001;  // More than one chunk of a reduction.

void *comms[N];
hipStream_t streams[N];
int *in[N], *out[N];

int given(int rank, size_t at) { return int(at * 7 + rank * 1000) % 4001 - 2000; }
__global__ void fill(int *in, int *out, int rank) {
  size_t at = blockIdx.x;
  in[at] = int(at * 7 + rank * 1000) % 4001 - 2000, out[at] = -1;
}

// The kernels before the call must be seen by it. `want` is asked for each element of each rank's result.
template <class Call, class Want> bool holds(Call call, Want want) {
  int failed = rccl("ncclGroupStart");
  for (int r = 0; r < N; r++) hipSetDevice(r), fill<<<N * COUNT, 1, 0, streams[r]>>>(in[r], out[r], r);
  for (int r = 0; r < N; r++) failed |= call(r);
  failed |= rccl("ncclGroupEnd");
  for (int r = 0; r < N; r++) {
    hipStreamSynchronize(streams[r]);
    for (size_t at = 0; at < N * COUNT; at++) failed |= out[r][at] != want(r, at / COUNT, at % COUNT);
  }
  return !failed;
}

int main() {
  EXPECT(rccl("ncclCommInitAll", comms, N, nullptr) == 0);
  for (int r = 0; r < N; r++) {
    OK(hipSetDevice(r));
    OK(hipStreamCreate(&streams[r]));
    OK(hipHostMalloc(&in[r], N * COUNT * 4));
    OK(hipHostMalloc(&out[r], N * COUNT * 4));
  }
  auto sum = [](size_t at) { return given(0, at) + given(1, at) + given(2, at); };
#define ON(name, ...) [&](int r) { return rccl(name, in[r], out[r], COUNT, INT, ##__VA_ARGS__, comms[r], streams[r]); }
#define IS(value) [&](int r, int piece, size_t at) { return int(value); }
  EXPECT(holds(ON("ncclAllReduce", SUM), IS(piece ? -1 : sum(at))));
  EXPECT(holds(ON("ncclAllReduce", AVERAGE), IS(piece ? -1 : sum(at) / 3)));
  EXPECT(holds(ON("ncclAllReduce", PRODUCT), IS(piece ? -1 : 1l * given(0, at) * given(1, at) * given(2, at))));
  EXPECT(holds(ON("ncclReduce", MAX, 1), IS(piece || r != 1 ? -1 : max(max(given(0, at), given(1, at)), given(2, at)))));
  EXPECT(holds(ON("ncclReduceScatter", SUM), IS(piece ? -1 : sum(r * COUNT + at))));
  EXPECT(holds(ON("ncclBroadcast", 2), IS(piece ? -1 : given(2, at))));
  EXPECT(holds(ON("ncclAllGather"), IS(given(piece, at))));
  EXPECT(holds(ON("ncclGather", 1), IS(r == 1 ? given(piece, at) : -1)));
  EXPECT(holds(ON("ncclScatter", 1), IS(piece ? -1 : given(1, r * COUNT + at))));
  EXPECT(holds(ON("ncclAllToAll"), IS(given(piece, r * COUNT + at))));
  size_t counts[N] = {COUNT, COUNT, COUNT}, forth[N] = {0, COUNT, 2 * COUNT}, back[N] = {2 * COUNT, COUNT, 0};
  auto listed = [&](int r) { return rccl("ncclAllToAllv", in[r], counts, forth, out[r], counts, back, INT, comms[r], streams[r]); };
  EXPECT(holds(listed, IS(given(2 - piece, r * COUNT + at))));
  for (int step : {0, 1}) {
    auto ring = [&](int r) {
      return rccl("ncclSend", in[r], COUNT, INT, (r + step) % N, comms[r], streams[r]) |
             rccl("ncclRecv", out[r], COUNT, INT, (r + N - step) % N, comms[r], streams[r]);
    };
    EXPECT(holds(ring, IS(piece ? -1 : given((r + N - step) % N, at))));
  }

  // A thread for each rank, in place, on the null streams.
  Id id;
  EXPECT(rccl("ncclGetUniqueId", &id) == 0);
  void *own[N];
  std::thread threads[N];
  for (int r = 0; r < N; r++)
    threads[r] = std::thread([&, r] {
      double *doubles = (double *)in[r];
      uint16_t *halves = (uint16_t *)out[r];
      doubles[0] = 0.25 + r, halves[0] = 0x3c00 + 0x400 * r;  // 1, 2 and 4.
      hipSetDevice(r), rccl("ncclCommInitRank", &own[r], N, id, r), hipSetDevice(0);
      rccl("ncclAllReduce", doubles, doubles, size_t(1), DOUBLE, MIN, own[r], nullptr);
      rccl("ncclAllReduce", halves, halves, size_t(1), HALF, SUM, own[r], nullptr);
      hipSetDevice(r), hipDeviceSynchronize();
    });
  for (auto &thread : threads) thread.join();
  for (int r = 0; r < N; r++) EXPECT(*(double *)in[r] == 0.25 && *(uint16_t *)out[r] == 0x4700);

  int number;
  EXPECT(rccl("ncclCommUserRank", own[2], &number) == 0 && number == 2);
  EXPECT(rccl("ncclAllReduce", in[0], out[0], 99 * COUNT, INT, SUM, comms[0], streams[0]) == 4);
  EXPECT(rccl("ncclAllReduce", in[0], out[0], COUNT, 77, SUM, comms[0], streams[0]) == 4);
  EXPECT(rccl("ncclBroadcast", in[0], out[0], COUNT, INT, N, comms[0], streams[0]) == 4);
  EXPECT(rccl("ncclCommCount", &number, &number) == 4 && rccl("ncclGroupEnd") == 5 && rccl("mscclUnloadAlgo") == 5);

  // A rank that joins while the other already waits, and one that aborts while the others still talk to each other.
  EXPECT(rccl("ncclGetUniqueId", &id) == 0);
  for (int r = 0; r < 2; r++) {
    OK(hipSetDevice(r));
    in[r][0] = 10 + r;
    EXPECT(rccl("ncclCommInitRank", &own[r], 2, id, r) == 0);
    EXPECT(rccl("ncclAllReduce", in[r], out[r], size_t(1), INT, SUM, own[r], streams[r]) == 0);
    if (r == 0) EXPECT(hipStreamQuery(streams[0]) == hipErrorNotReady);
  }
  for (int r = 0; r < 2; r++) OK(hipStreamSynchronize(streams[r]));
  EXPECT(out[0][0] == 21 && out[1][0] == 21);
  EXPECT(rccl("ncclRecv", out[0], size_t(1), INT, 1, comms[0], streams[0]) == 0);
  EXPECT(rccl("ncclCommAbort", comms[2]) == 0);
  EXPECT(rccl("ncclSend", in[1], size_t(1), INT, 0, comms[1], streams[1]) == 0);
  OK(hipStreamSynchronize(streams[0]));
  EXPECT(out[0][0] == 11);

  // To abort is to ask that the rank's own work be dropped, which is no finding.
  EXPECT(rccl("ncclRecv", out[0], size_t(1), INT, 1, own[0], streams[0]) == 0);
  EXPECT(rccl("ncclCommAbort", own[0]) == 0);
  OK(hipStreamSynchronize(streams[0]));
}
