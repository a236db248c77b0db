// Atomics on one address, on a few, and on one for each thread. Every old value must be handed out exactly once.
// widths: 256 512
// also: gfx1201 gfx942
#include <vector>
#include "check.h"

struct Cell {
  unsigned count, swapped;
  int least;
  float sum;
  unsigned long long wide;
};

__global__ void hit(Cell* cells, unsigned* tickets, int together, int places) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread % 5 == 4) return;
  Cell& cell = cells[thread / together % places];
  tickets[thread] = atomicAdd(&cell.count, 1);
  atomicMin(&cell.least, -thread);
  atomicAdd(&cell.sum, 0.5f);
  atomicAdd(&cell.wide, 3ull << 31);
  for (unsigned seen = 0, now; (now = atomicCAS(&cell.swapped, seen, seen + 2)) != seen;) seen = now;
}

int main() {
  const int threads = 2560;
  Cell* cells;
  unsigned* tickets;
  OK(hipMallocManaged(&cells, threads * sizeof *cells));
  OK(hipMallocManaged(&tickets, threads * sizeof *tickets));
  for (auto [together, places] : {std::pair{1, 1}, {128, 3}, {3, 7}, {1, threads}}) {
    OK(hipMemset(cells, 0, threads * sizeof *cells));
    hit<<<threads / 256, 256>>>(cells, tickets, together, places);
    OK(hipDeviceSynchronize());
    std::vector<std::vector<unsigned>> given(places);
    std::vector<int> least(places);
    for (int thread = 0; thread < threads; thread++)
      if (int place = thread / together % places; thread % 5 != 4) given[place].push_back(tickets[thread]), least[place] = -thread;
    for (int place = 0; place < places; place++) {
      unsigned count = given[place].size();
      std::sort(given[place].begin(), given[place].end());
      for (unsigned at = 0; at < count; at++) EXPECT(given[place][at] == at);
      Cell& cell = cells[place];
      EXPECT(cell.count == count && cell.swapped == 2 * count && cell.least == least[place] && cell.sum == 0.5f * count && cell.wide == count * (3ull << 31));
    }
  }
}
