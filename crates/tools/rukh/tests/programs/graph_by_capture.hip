// A capture forks into a second stream and joins again, runs nothing itself, and refuses what a graph cannot hold.
// gpus: gfx1030
// prints: the capture did as it was told
#include <thread>
#include "check.h"

__global__ void add(int* value, int amount) { *value += amount; }
__global__ void multiply(int* to, const int* by) { *to *= *by; }

int main() {
  int *values, *temporary, seen[2] = {};
  hipStream_t first, second;
  hipEvent_t forked, joined;
  hipGraph_t graph;
  hipGraphExec_t executable;
  hipStreamCaptureStatus status;
  OK(hipHostMalloc(&values, 8));
  values[0] = values[1] = 0;
  for (hipStream_t* each : {&first, &second}) OK(hipStreamCreate(each));
  for (hipEvent_t* each : {&forked, &joined}) OK(hipEventCreate(each));
  auto fork = [&] { return hipStreamBeginCapture(first, hipStreamCaptureModeGlobal) || hipEventRecord(forked, first) || hipStreamWaitEvent(second, forked, 0); };

  EXPECT(!fork());
  OK(hipMallocAsync((void**)&temporary, 4, second));
  OK(hipMemsetAsync(temporary, 0, 4, second));
  add<<<1, 1, 0, second>>>(temporary, 3);
  add<<<1, 1, 0, first>>>(values, 2);
  OK(hipEventRecord(joined, second));
  OK(hipStreamWaitEvent(first, joined, 0));
  multiply<<<1, 1, 0, first>>>(values, temporary);
  OK(hipFreeAsync(temporary, first));
  OK(hipMemcpyAsync(seen, values, 4, hipMemcpyDefault, first));
  OK(hipStreamIsCapturing(second, &status));
  EXPECT(status == hipStreamCaptureStatusActive && hipEventQuery(joined) == hipErrorCapturedEvent);
  EXPECT(hipStreamEndCapture(second, &graph) == hipErrorStreamCaptureUnmatched);
  hipError_t elsewhere;
  std::thread([&] { elsewhere = hipStreamEndCapture(first, &graph); }).join();
  EXPECT(elsewhere == hipErrorStreamCaptureWrongThread);
  OK(hipStreamEndCapture(first, &graph));
  OK(hipDeviceSynchronize());
  EXPECT(values[0] == 0);
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphDestroy(graph));
  for (hipStream_t each : {first, second, hipStream_t()}) OK(hipGraphLaunch(executable, each));
  OK(hipGraphExecDestroy(executable));
  OK(hipDeviceSynchronize());
  EXPECT(seen[0] == (((0 + 2) * 3 + 2) * 3 + 2) * 3);

  EXPECT(!fork());
  add<<<1, 1, 0, second>>>(values, 1);
  EXPECT(hipStreamEndCapture(first, &graph) == hipErrorStreamCaptureUnjoined && !graph);
  EXPECT(!fork() && hipMalloc(&temporary, 4) == hipErrorStreamCaptureUnsupported);
  OK(hipStreamDestroy(first));
  OK(hipMalloc(&temporary, 4));
  OK(hipStreamIsCapturing(second, &status));
  EXPECT(status == hipStreamCaptureStatusNone && values[0] == seen[0]);
  puts("the capture did as it was told");
}
