// The null stream and a blocking stream wait for each other; a non-blocking stream waits for neither.
// prints: streams keep their order
#include "check.h"

struct Board { int gate, first, second, bystander; };

__global__ void wait_then_write(Board* board) {
  while (__atomic_load_n(&board->gate, __ATOMIC_ACQUIRE) == 0) {}
  board->first = 10;
}
__global__ void follow(Board* board) { board->second = board->first + 1; }
__global__ void pass_by(Board* board) { board->bystander = 1; }

int held_up(Board* board, hipStream_t leader, hipStream_t follower, hipStream_t free_running) {
  *board = {};
  wait_then_write<<<1, 1, 0, leader>>>(board);
  follow<<<1, 1, 0, follower>>>(board);
  pass_by<<<1, 1, 0, free_running>>>(board);
  OK(hipStreamSynchronize(free_running));
  EXPECT(board->bystander == 1);
  EXPECT(__atomic_load_n(&board->second, __ATOMIC_ACQUIRE) == 0);
  __atomic_store_n(&board->gate, 1, __ATOMIC_RELEASE);
  OK(hipStreamSynchronize(follower));
  EXPECT(board->second == 11);
  OK(hipDeviceSynchronize());
  return 0;
}

int main() {
  Board* board;
  hipStream_t blocking, non_blocking;
  OK(hipHostMalloc(&board, sizeof(Board), hipHostMallocCoherent));
  OK(hipStreamCreate(&blocking));
  OK(hipStreamCreateWithFlags(&non_blocking, hipStreamNonBlocking));
  EXPECT(held_up(board, nullptr, blocking, non_blocking) == 0);
  EXPECT(held_up(board, blocking, nullptr, non_blocking) == 0);
  puts("streams keep their order");
}
