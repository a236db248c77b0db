// Runs each kernel of a random program on the host and on the device, and compares all the memory that it can write.
// It is compiled with prelude.h before it.
// Usage: host KERNELS.so KERNELS.co [KERNEL]
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <vector>

constexpr u32 INPUT_BYTES = 32768;
constexpr u32 MOST_THREADS = 1024;
// The later launches find the JIT's sites filled, and take other branches.
constexpr u32 LAUNCHES = 3;

enum Buffer { INPUT, COUNTING, DATA, APART, TOTALS, FLOATS, DOUBLES, MAIL, OUT, BUFFERS };
const char* NAMES[BUFFERS] = {"input", "counting", "data", "alias", "totals", "floats", "doubles", "mail", "out"};

using Memory = std::array<std::vector<u8>, BUFFERS>;
using Pointers = std::array<void*, BUFFERS>;

struct Scalars {
  u32 same, bound, one;
};

u32 scramble(u32 word) {
  word = (word ^ word >> 15) * 2654435761u;
  return word ^ word >> 13;
}

u32 volume(Axes size) { return size.x * size.y * size.z; }

Axes place(u32 number, Axes size) { return {number % size.x, number / size.x % size.y, number / size.x / size.y}; }

template <class Make> std::vector<u8> array_of(u32 count, Make make) {
  std::vector<decltype(make(0))> elements(count);
  for (u32 at = 0; at < count; at++) elements[at] = make(at);
  return {(u8*)elements.data(), (u8*)(elements.data() + count)};
}

Memory first_memory(const Launch& launch, u32 seed) {
  const auto noise = [&](u32 at) { return scramble(seed++) >> at % 5 * 6; };
  const auto zero = [](u32) { return 0u; };
  return {
      array_of(INPUT_BYTES / 4, noise),
      array_of(MOST_THREADS, [](u32 at) { return at; }),
      array_of(launch.data_bytes / 4 + 1, noise),
      array_of(launch.data_bytes / 4 + 1, noise),
      array_of(2 * launch.totals + 1, noise),
      array_of(launch.totals + 1, [](u32 at) { return float(at % 13 + 1); }),
      array_of(launch.totals + 1, [](u32 at) { return double(at % 11 + 1); }),
      array_of(launch.mail_words + 1, zero),
      array_of(volume(launch.grid) * volume(launch.block), zero),
  };
}

Pointers with_alias(const Launch& launch, Pointers pointers) {
  if (launch.alias_bytes >= 0) pointers[APART] = (u8*)pointers[DATA] + launch.alias_bytes;
  return pointers;
}

// Gives each thread of a workgroup a turn, and opens the barrier if all are there. False once all have ended.
bool take_turns(Thread* threads, u32 count, bool is_backwards) {
  bool any_is_left = false;
  bool all_wait = true;
  for (u32 turn = 0; turn < count; turn++) {
    Thread& thread = threads[is_backwards ? count - 1 - turn : turn];
    if (!thread.rest.done() && !thread.is_at_barrier) thread.rest.resume();
    any_is_left |= !thread.rest.done();
    all_wait &= thread.rest.done() || thread.is_at_barrier;
  }
  for (u32 at = 0; all_wait && at < count; at++) threads[at].is_at_barrier = false;
  return any_is_left;
}

Memory run_on_host(const Launch& launch, Memory memory, Scalars scalars, bool is_backwards) {
  Pointers at;
  for (int buffer = 0; buffer < BUFFERS; buffer++) at[buffer] = memory[buffer].data();
  at = with_alias(launch, at);

  const u32 groups = volume(launch.grid);
  const u32 each = volume(launch.block);
  std::vector<Thread> threads(groups * each);
  for (u32 number = 0; number < threads.size(); number++) {
    Thread& thread = threads[number];
    thread.number = number % each;
    thread.group_number = number / each;
    thread.id = place(thread.number, launch.block);
    thread.group = place(thread.group_number, launch.grid);
    thread.size = launch.block;
    thread.rest = launch.start(thread, (u8*)at[INPUT], (u32*)at[COUNTING], (u8*)at[DATA], (u8*)at[APART],
                               (u64*)at[TOTALS], (float*)at[FLOATS], (double*)at[DOUBLES], (u32*)at[MAIL],
                               (u32*)at[OUT], scalars.same, scalars.bound, scalars.one).handle;
  }
  for (bool any_is_left = true; any_is_left;) {
    any_is_left = false;
    for (u32 turn = 0; turn < groups; turn++) {
      const u32 group = is_backwards ? groups - 1 - turn : turn;
      any_is_left |= take_turns(&threads[group * each], each, is_backwards);
    }
  }
  for (Thread& thread : threads) thread.rest.destroy();
  return memory;
}

#define TRY(call) \
  if (hipError_t error = call) return error

hipError_t run_on_device(hipModule_t module, const Launch& launch, Memory& memory, Scalars scalars) {
  Pointers allocations;
  for (int buffer = 0; buffer < BUFFERS; buffer++) {
    TRY(hipMalloc(&allocations[buffer], memory[buffer].size()));
    TRY(hipMemcpyHtoD(allocations[buffer], memory[buffer].data(), memory[buffer].size()));
  }
  Pointers pointers = with_alias(launch, allocations);
  std::vector<void*> arguments;
  for (void*& pointer : pointers) arguments.push_back(&pointer);
  arguments.insert(arguments.end(), {&scalars.same, &scalars.bound, &scalars.one});

  hipFunction_t kernel;
  TRY(hipModuleGetFunction(&kernel, module, launch.name));
  TRY(hipModuleLaunchKernel(kernel, launch.grid.x, launch.grid.y, launch.grid.z, launch.block.x, launch.block.y,
                            launch.block.z, 0, nullptr, arguments.data(), nullptr));
  TRY(hipDeviceSynchronize());
  for (int buffer = 0; buffer < BUFFERS; buffer++) {
    TRY(hipMemcpyDtoH(memory[buffer].data(), allocations[buffer], memory[buffer].size()));
    TRY(hipFree(allocations[buffer]));
  }
  return hipSuccess;
}

void print_differences(const Memory& expected, const Memory& found) {
  for (int buffer = 0; buffer < BUFFERS; buffer++) {
    const u32* wanted = (const u32*)expected[buffer].data();
    const u32* got = (const u32*)found[buffer].data();
    const u32* end = wanted + expected[buffer].size() / 4;
    const size_t at = std::mismatch(wanted, end, got).first - wanted;
    if (wanted + at != end) printf("  word %zu of %s is %#x, not %#x\n", at, NAMES[buffer], got[at], wanted[at]);
  }
}

bool agrees(hipModule_t module, const Launch& launch, u32 round) {
  const u32 all = volume(launch.grid) * volume(launch.block);
  const u32 same = scramble(all * LAUNCHES + round);
  const Scalars scalars = {same, round == 1 ? all : same / 7 % all, 1};
  const Memory first = first_memory(launch, same);
  const Memory expected = run_on_host(launch, first, scalars, false);
  Memory found = first;
  if (hipError_t error = run_on_device(module, launch, found, scalars)) {
    printf("%s fails in launch %u with %s\n", launch.name, round, hipGetErrorName(error));
    return false;
  }
  if (found == expected) return true;
  const bool has_race = run_on_host(launch, first, scalars, true) != expected;
  printf("%s %s in launch %u\n", launch.name, has_race ? "has a race of its own" : "differs", round);
  print_differences(expected, found);
  return false;
}

int main(int count, char** arguments) {
  void* library = dlopen(arguments[1], RTLD_NOW);
  hipModule_t module;
  if (!library || hipModuleLoad(&module, arguments[2])) return puts("the kernels do not load"), 1;
  u32 agreeing = 0;
  bool all_agree = true;
  for (auto* launch = (const Launch*)dlsym(library, "launches"); launch->name; launch++) {
    if (count > 3 && strcmp(arguments[3], launch->name)) continue;
    u32 round = 0;
    while (round < LAUNCHES && agrees(module, *launch, round)) round++;
    agreeing += round == LAUNCHES;
    all_agree &= round == LAUNCHES;
    // A fault stays with the device until it is reset.
    if (round < LAUNCHES && (hipDeviceReset() || hipModuleLoad(&module, arguments[2]))) return 1;
  }
  printf("%u agree\n", agreeing);
  return !all_agree;
}
