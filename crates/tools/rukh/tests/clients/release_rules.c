// The rules that differ between releases of HIP, each as the source of AMD's runtime for that release has it.
// Its arguments are a soname, the release as in 604, and a code object of module_kernel.hip.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define HIP(name, ...) ((int (*)())dlsym(library, #name))(__VA_ARGS__)
#define EXPECT(truth) if (!(truth)) printf("line %d: not true: %s\n", __LINE__, #truth), exit(1)
#define OK(call) EXPECT((call) == 0)

enum { INVALID_VALUE = 1, INVALID_CONFIGURATION = 9, INVALID_DEVICE = 101, NOT_READY = 600 };
enum { UNSUPPORTED = 900, INVALIDATED = 901, IMPLICIT = 906 };
enum { GLOBAL, THREAD_LOCAL, RELAXED };
enum { TO_DEVICE = 1, TO_HOST, ON_DEVICE };
enum { BLOCKING, NON_BLOCKING };

static void *library, *function, *capturing, *other, *event;
static int release, *words;

static int launch(unsigned grid, unsigned block, void* stream) {
  char factor = 0;
  long offset = 0;
  void* arguments[] = {&words, &factor, &offset};
  return HIP(hipModuleLaunchKernel, function, grid, 1, 1, block, 1, 1, 0, stream, arguments, NULL);
}

static int launch_threads(unsigned threads, unsigned block) {
  char factor = 0;
  long offset = 0;
  void* arguments[] = {&words, &factor, &offset};
  return HIP(hipExtModuleLaunchKernel, function, threads, 1, 1, block, 1, 1, 0l, NULL, arguments, NULL, NULL, NULL, 0);
}

static void launches(void) {
  const int is_early_six = release >= 600 && release < 604;
  EXPECT(launch(0, 1, NULL) == (is_early_six ? INVALID_CONFIGURATION : INVALID_VALUE));
  EXPECT(launch(1, 1025, NULL) == (release >= 505 && release < 700 ? INVALID_VALUE : INVALID_CONFIGURATION));
  EXPECT(HIP(hipFuncSetAttribute, function, 8, 96 << 10) == (release < 604 ? 0 : INVALID_VALUE));

  // A block is cut down to a smaller grid. A grid that ends in a short block does not suit this kernel.
  int seen[41];
  OK(HIP(hipMemset, words, 0, sizeof seen));
  OK(launch_threads(40, 256));
  OK(HIP(hipMemcpy, seen, words, sizeof seen, TO_HOST));
  EXPECT(seen[39] == 100 && seen[40] == 0);
  EXPECT(launch_threads(100, 64) == (release >= 507 ? INVALID_VALUE : 0));
  OK(HIP(hipDeviceSynchronize));
}

// Makes `call` during a capture. It must give `refusal` from the release `since` on, and succeed before.
#define DURING(mode, flags, call, refusal, since) do { \
    void* graph; \
    OK(HIP(hipStreamCreateWithFlags, &capturing, flags)); \
    OK(HIP(hipStreamBeginCapture, capturing, mode)); \
    EXPECT((call) == (release >= since ? refusal : 0)); \
    const int status = release >= since && release >= 602 ? INVALIDATED : 0; \
    EXPECT(HIP(hipMemsetAsync, words, 0, 4l, capturing) == status); \
    EXPECT(HIP(hipStreamEndCapture, capturing, &graph) == status); \
  } while (0)

static void captures(void) {
  const int never = 10000;
  void* more;
  int value;
  OK(HIP(hipEventRecord, event, other));
  OK(HIP(hipEventSynchronize, event));
  DURING(GLOBAL, BLOCKING, HIP(hipMalloc, &more, 4l), UNSUPPORTED, 500);
  DURING(RELAXED, BLOCKING, HIP(hipMalloc, &more, 4l), UNSUPPORTED, never);
  DURING(GLOBAL, BLOCKING, HIP(hipMallocManaged, &more, 4l, 1), UNSUPPORTED, 700);
  DURING(GLOBAL, NON_BLOCKING, HIP(hipMemcpy, &value, words, 4l, TO_HOST), IMPLICIT, 500);
  DURING(RELAXED, NON_BLOCKING, HIP(hipMemset, words, 0, 4l), IMPLICIT, 602);
  DURING(GLOBAL, BLOCKING, HIP(hipMemcpyWithStream, words + 1, words, 4l, ON_DEVICE, capturing), UNSUPPORTED, 700);
  DURING(GLOBAL, BLOCKING, launch(1, 1, NULL), IMPLICIT, 700);
  DURING(GLOBAL, NON_BLOCKING, launch(1, 1, NULL), IMPLICIT, never);
  DURING(RELAXED, BLOCKING, HIP(hipDeviceSynchronize), UNSUPPORTED, 602);
  DURING(RELAXED, BLOCKING, HIP(hipStreamSynchronize, capturing), UNSUPPORTED, 505);
  DURING(GLOBAL, NON_BLOCKING, HIP(hipStreamSynchronize, other), UNSUPPORTED, 505);
  DURING(GLOBAL, NON_BLOCKING, HIP(hipStreamQuery, other), UNSUPPORTED, 505);
  DURING(RELAXED, NON_BLOCKING, HIP(hipStreamQuery, other), UNSUPPORTED, never);
  DURING(GLOBAL, NON_BLOCKING, HIP(hipEventSynchronize, event), UNSUPPORTED, 507);
  DURING(GLOBAL, NON_BLOCKING, HIP(hipEventQuery, event), UNSUPPORTED, 700);
}

static volatile int may_go_on;
static void wait_for_the_host(void* unused) { while (!may_go_on) usleep(100); }

// These copies return while their stream is held up, and have read their sources by then.
static void staged_copies(void) {
  int pageable = 1, *pinned, seen[2];
  OK(HIP(hipHostMalloc, &pinned, sizeof *pinned, 0));
  *pinned = 2;
  OK(HIP(hipDeviceSynchronize));
  OK(HIP(hipLaunchHostFunc, other, wait_for_the_host, NULL));
  OK(HIP(hipMemcpyAsync, words, &pageable, sizeof pageable, TO_DEVICE, other));
  if (release >= 701) {
    struct { int source_order, hints[4], flags; } during_the_call = {2};
    size_t size = sizeof *pinned, first = 0, failed;
    int* second = words + 1;
    OK(HIP(hipMemcpyBatchAsync, &second, &pinned, &size, 1l, &during_the_call, &first, 1l, &failed, other));
  }
  pageable = *pinned = 0;
  may_go_on = 1;
  OK(HIP(hipMemcpyWithStream, seen, words, sizeof seen, TO_HOST, other));
  EXPECT(seen[0] == 1 && (release < 701 || seen[1] == 2));
}

// The functions that came with 7.2. The sizes are those of module_kernel.hip, and of a card with 64 KiB of LDS.
static void kernels_and_pools(void* module) {
  void *kernels[2] = {0}, *owner, *pool, *current, *entry;
  const char* name;
  size_t offset, size;
  OK(HIP(hipLibraryEnumerateKernels, kernels, 2, module));
  OK(HIP(hipKernelGetLibrary, &owner, kernels[0]));
  OK(HIP(hipKernelGetName, &name, kernels[0]));
  EXPECT(kernels[0] == function && !kernels[1] && owner == module && !strcmp(name, "scale"));
  OK(HIP(hipKernelGetParamInfo, function, 2l, &offset, &size));
  EXPECT(offset == 16 && size == 8 && HIP(hipKernelGetParamInfo, function, 3l, &offset, &size) == INVALID_VALUE);
  OK(HIP(hipOccupancyAvailableDynamicSMemPerBlock, &size, function, 4, 64));
  EXPECT(size == 16 << 10);

  enum { PINNED = 1, DEVICE = 1 };
  int location[] = {DEVICE, 0}, properties[22] = {PINNED, 0, DEVICE, 0};
  OK(HIP(hipMemPoolCreate, &pool, properties));
  OK(HIP(hipMemSetMemPool, location, PINNED, pool));
  OK(HIP(hipDeviceGetMemPool, &current, 0));
  OK(HIP(hipMemGetMemPool, &owner, location, PINNED));
  EXPECT(current == pool && owner == pool && HIP(hipMemGetMemPool, &owner, location, 0) == INVALID_VALUE);

  OK(HIP(hipGetProcAddress_spt, "hipMemcpy", &entry, 700, 0l, NULL));
  EXPECT(entry == dlsym(library, "hipMemcpy_spt"));
}

static void hold_up(void* unused) { usleep(50000); }
static void say_done(void* unused) { puts("queued work is done"); }

// Compiled code registers and unregisters its binary like this.
static void leave_with_work_queued(void) {
  char wrapper[24] = {0};
  void* binary = ((void* (*)())dlsym(library, "__hipRegisterFatBinary"))(wrapper);
  OK(HIP(hipLaunchHostFunc, other, hold_up, NULL));
  OK(HIP(hipLaunchHostFunc, other, say_done, NULL));
  HIP(__hipUnregisterFatBinary, binary);
}

int main(int count, char** arguments) {
  void* module;
  library = dlopen(arguments[1], RTLD_NOW);
  release = atoi(arguments[2]);
  OK(HIP(hipModuleLoad, &module, arguments[3]));
  OK(HIP(hipModuleGetFunction, &function, module, "scale"));
  OK(HIP(hipMalloc, &words, 4096l));
  OK(HIP(hipStreamCreateWithFlags, &other, NON_BLOCKING));
  OK(HIP(hipEventCreate, &event));
  launches();
  captures();
  if (release >= 604) staged_copies();
  if (release >= 700) {
    int device;
    EXPECT(HIP(hipSetDevice, 99) == INVALID_DEVICE && HIP(hipGetDevice, &device) == 0);
    EXPECT(HIP(hipExtGetLastError) == 0 && HIP(hipGetLastError) == INVALID_DEVICE);
  }
  if (release >= 701) kernels_and_pools(module);
  if (release >= 602) leave_with_work_queued();
}
