// One of two ranks, by its argument. The id goes through a file.
#include "../programs/check.h"
#include <fstream>
#include <rccl/rccl.h>
#include <unistd.h>

const int COUNT = 10000;

int main(int, char **arguments) {
  int rank = atoi(arguments[1]);
  ncclUniqueId id;
  if (rank == 0) {
    EXPECT(ncclGetUniqueId(&id) == ncclSuccess);
    std::ofstream("id").write((char *)&id, sizeof id);
  }
  while (!std::ifstream("id").read((char *)&id, sizeof id)) usleep(10000);
  ncclComm_t comm;
  EXPECT(ncclCommInitRank(&comm, 2, id, rank) == ncclSuccess);

  static int values[COUNT];
  for (int at = 0; at < COUNT; at++) values[at] = (rank + 1) * at;
  int *on_device;
  OK(hipMalloc(&on_device, sizeof values));
  OK(hipMemcpy(on_device, values, sizeof values, hipMemcpyHostToDevice));
  EXPECT(ncclAllReduce(on_device, on_device, COUNT, ncclInt, ncclSum, comm, nullptr) == ncclSuccess);
  OK(hipMemcpy(values, on_device, sizeof values, hipMemcpyDeviceToHost));
  for (int at = 0; at < COUNT; at++) EXPECT(values[at] == 3 * at);
  EXPECT(ncclCommDestroy(comm) == ncclSuccess);
  printf("rank %d is right\n", rank);
}
