// A graph whose allocations add up to ten times the device runs, and takes no more of the host than its peak.
// gpus: gfx1030
// rukh: --memory 64M
#include "check.h"
#include <sys/resource.h>

const size_t BYTES = 16 << 20;
const int ROUNDS = 40;
enum { MOST_USED = 1, RESERVED = 2, MOST_RESERVED = 3 };

// HIP 5.2 lacks these, so the program finds them as it runs.
extern "C" __attribute__((weak)) hipError_t hipDeviceGetGraphMemAttribute(int device, int attribute, void* value);
extern "C" __attribute__((weak)) hipError_t hipDeviceGraphMemTrim(int device);

__global__ void add_last(int* total, const int* words) { *total += words[BYTES / sizeof *words - 1]; }

static uint64_t attribute(int which) {
  uint64_t value = ~0ull;
  hipDeviceGetGraphMemAttribute(0, which, &value);
  return value;
}

static long peak_kibibytes() {
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

// `together` blocks are alive at a time.
static int instantiate(hipGraphExec_t* executable, hipStream_t stream, int* total, int together) {
  hipGraph_t graph;
  int* blocks[ROUNDS];
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int first = 0; first < ROUNDS; first += together) {
    for (int at = first; at < first + together; at++) {
      OK(hipMallocAsync(reinterpret_cast<void**>(&blocks[at]), BYTES, stream));
      OK(hipMemsetD32Async(blocks[at], at + 1, BYTES / sizeof(int), stream));
    }
    for (int at = first; at < first + together; at++) {
      add_last<<<1, 1, 0, stream>>>(total, blocks[at]);
      OK(hipFreeAsync(blocks[at], stream));
    }
  }
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(executable, graph, nullptr, nullptr, 0));
  return hipGraphDestroy(graph);
}

int main() {
  int* total;
  hipStream_t stream;
  hipGraphExec_t fits, too_large;
  OK(hipStreamCreate(&stream));
  OK(hipHostMalloc(&total, sizeof *total));
  EXPECT(instantiate(&fits, stream, total, 2) == 0 && instantiate(&too_large, stream, total, 5) == 0);
  EXPECT(hipGraphLaunch(too_large, stream) == hipErrorOutOfMemory);

  *total = 0;
  const long before = peak_kibibytes();
  OK(hipGraphLaunch(fits, stream));
  OK(hipGraphLaunch(fits, stream));
  OK(hipStreamSynchronize(stream));
  EXPECT(*total == ROUNDS * (ROUNDS + 1));
  EXPECT(attribute(MOST_USED) == 2 * BYTES && attribute(MOST_RESERVED) == 2 * BYTES);
  EXPECT(peak_kibibytes() - before < long(ROUNDS * BYTES / 1024 / 4));

  size_t available, all;
  OK(hipMemGetInfo(&available, &all));
  OK(hipDeviceGraphMemTrim(0));
  EXPECT(available == all && attribute(RESERVED) == 0);
}
