// Each callback runs once, sees the work before it, and holds back the work after it.
// prints: callbacks ran in order
#include "check.h"

struct Turn { unsigned* cell; unsigned number, seen, calls; hipError_t status; };

__global__ void triple(unsigned* cell) { *cell *= 3; }

void add_number(hipStream_t, hipError_t status, void* data) {
  Turn* turn = static_cast<Turn*>(data);
  turn->status = status;
  turn->calls++;
  turn->seen = *turn->cell;
  *turn->cell += turn->number;
}

int main() {
  unsigned* cell;
  hipStream_t stream;
  OK(hipHostMalloc(&cell, sizeof(unsigned), hipHostMallocCoherent));
  OK(hipStreamCreate(&stream));
  *cell = 1;
  Turn turns[50];
  for (unsigned i = 0; i < 50; i++) {
    turns[i] = {cell, i, 0, 0, hipErrorUnknown};
    OK(hipStreamAddCallback(stream, add_number, &turns[i], 0));
    triple<<<1, 1, 0, stream>>>(cell);
  }
  OK(hipStreamSynchronize(stream));
  unsigned expected = 1;
  for (const Turn& turn : turns) {
    EXPECT(turn.calls == 1 && turn.status == hipSuccess && turn.seen == expected);
    expected = (expected + turn.number) * 3;
  }
  EXPECT(*cell == expected);
  puts("callbacks ran in order");
}
