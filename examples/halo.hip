// Heat spreads along a ring that is divided among MPI's ranks. They send their edges straight from device memory.
//
//   hipcc --offload-arch=gfx1030 examples/halo.hip -o halo $(mpicxx --showme:compile) $(mpicxx --showme:link)
//   rukh run mpirun -n 2 ./halo
#include <hip/hip_runtime.h>
#include <mpi.h>
#include <vector>

const int CELLS = 256;
const int STEPS = 100;

__host__ __device__ int next_heat(int left, int own, int right) { return (left + 2 * own + right) / 4; }
int first_heat(int cell) { return cell * 7919 % 100003; }

// Cells 0 and CELLS + 1 are copies of the neighbours' edges.
__global__ void step(int* next, const int* heat) {
  int cell = threadIdx.x + 1;
  next[cell] = next_heat(heat[cell - 1], heat[cell], heat[cell + 1]);
}

std::vector<int> whole_ring(int cells) {
  std::vector<int> heat(cells), next(cells);
  for (int cell = 0; cell < cells; cell++) heat[cell] = first_heat(cell);
  for (int steps = 0; steps < STEPS; steps++, heat.swap(next))
    for (int cell = 0; cell < cells; cell++)
      next[cell] = next_heat(heat[(cell + cells - 1) % cells], heat[cell], heat[(cell + 1) % cells]);
  return heat;
}

void check(hipError_t error) {
  if (error != hipSuccess) MPI_Abort(MPI_COMM_WORLD, error);
}

int main(int argc, char** argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int left = (rank + ranks - 1) % ranks;
  int right = (rank + 1) % ranks;

  std::vector<int> own(CELLS);
  for (int cell = 0; cell < CELLS; cell++) own[cell] = first_heat(rank * CELLS + cell);
  int *heat, *next;
  check(hipMalloc(&heat, (CELLS + 2) * sizeof(int)));
  check(hipMalloc(&next, (CELLS + 2) * sizeof(int)));
  check(hipMemcpy(heat + 1, own.data(), CELLS * sizeof(int), hipMemcpyHostToDevice));
  for (int steps = 0; steps < STEPS; steps++, std::swap(heat, next)) {
    MPI_Sendrecv(heat + 1, 1, MPI_INT, left, 0, heat + CELLS + 1, 1, MPI_INT, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(heat + CELLS, 1, MPI_INT, right, 1, heat, 1, MPI_INT, left, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    step<<<1, CELLS>>>(next, heat);
    check(hipDeviceSynchronize());
  }
  check(hipMemcpy(own.data(), heat + 1, CELLS * sizeof(int), hipMemcpyDeviceToHost));

  bool is_right = std::equal(own.begin(), own.end(), whole_ring(ranks * CELLS).begin() + rank * CELLS);
  printf("rank %d of %d is %s\n", rank, ranks, is_right ? "right" : "wrong");
  MPI_Finalize();
  return !is_right;
}
