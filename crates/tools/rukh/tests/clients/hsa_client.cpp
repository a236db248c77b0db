// Uses HSA by its header. It loads `hsa_kernel.hip` from the code object that its argument names.
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>
#include <ctime>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <vector>
#define OK(call) if (hsa_status_t e = (call)) return printf("%s: %#x\n", #call, e), 1
#define EXPECT(truth) if (!(truth)) return printf("line %d: not true: %s\n", __LINE__, #truth), 1

template <class T> hsa_status_t collect(T one, void* all) { return static_cast<std::vector<T>*>(all)->push_back(one), HSA_STATUS_SUCCESS; }

hsa_signal_t signal_of(hsa_signal_value_t value) { hsa_signal_t made{}; return hsa_signal_create(value, 0, nullptr, &made), made; }

bool reaches_zero(hsa_signal_t signal, uint64_t nanoseconds = UINT64_MAX) {
  return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, nanoseconds, HSA_WAIT_STATE_BLOCKED) == 0;
}

template <class Packet> void submit(hsa_queue_t* queue, const Packet& packet, uint16_t type) {
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) {}
  Packet* slot = static_cast<Packet*>(queue->base_address) + index % queue->size;
  memcpy(reinterpret_cast<char*>(slot) + 2, reinterpret_cast<const char*>(&packet) + 2, 62);
  __atomic_store_n(&slot->header, type | 1 << HSA_PACKET_HEADER_BARRIER, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, index);
}

uint64_t since_boot() {
  timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

int session(const char* path) {
  std::vector<hsa_agent_t> agents;
  std::vector<hsa_amd_memory_pool_t> pools;
  std::vector<hsa_region_t> regions;
  OK(hsa_iterate_agents(collect<hsa_agent_t>, &agents));
  EXPECT(agents.size() == 3);
  hsa_agent_t host = agents[0], gpu = agents[2];
  char name[64];
  hsa_isa_t isa, named;
  OK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_ISA, &isa));
  OK(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name));
  OK(hsa_isa_from_name("amdgcn-amd-amdhsa--gfx803", &named));
  EXPECT(strcmp(name, "amdgcn-amd-amdhsa--gfx803") == 0 && named.handle == isa.handle);
  EXPECT(hsa_agent_get_info({12345}, HSA_AGENT_INFO_NAME, name) == HSA_STATUS_ERROR_INVALID_AGENT);

  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  hsa_executable_symbol_t symbol;
  hsa_kernel_dispatch_packet_t dispatch = {0, 1, 64, 1, 1, 0, 100, 1, 1};
  uint32_t argument_bytes, flags = 0;
  OK(hsa_code_object_reader_create_from_file(open(path, O_RDONLY), &reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable));
  OK(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
  OK(hsa_executable_freeze(executable, nullptr));
  EXPECT(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr) == HSA_STATUS_ERROR_FROZEN_EXECUTABLE);
  EXPECT(hsa_executable_get_symbol_by_name(executable, "add.kd", &agents[1], &symbol) == HSA_STATUS_ERROR_INVALID_SYMBOL_NAME);
  OK(hsa_executable_get_symbol_by_name(executable, "add.kd", &gpu, &symbol));
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &dispatch.kernel_object));
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, &argument_bytes));

  int *on_device, *locked, *again, values[128] = {}, step = 3;
  OK(hsa_amd_agent_iterate_memory_pools(gpu, collect<hsa_amd_memory_pool_t>, &pools));
  OK(hsa_amd_memory_pool_allocate(pools[0], sizeof values, 0, (void**)&on_device));
  OK(hsa_amd_memory_fill(on_device, 1, 128));
  OK(hsa_amd_memory_lock(&step, 4, nullptr, 0, (void**)&locked));
  OK(hsa_amd_memory_lock(&step, 2, nullptr, 0, (void**)&again));
  OK(hsa_amd_memory_unlock(&step));
  hsa_amd_pointer_info_t pointer = {sizeof pointer};
  OK(hsa_amd_pointer_info(on_device + 9, &pointer, nullptr, nullptr, nullptr));
  EXPECT(pointer.type == HSA_EXT_POINTER_TYPE_HSA && pointer.agentBaseAddress == on_device && pointer.agentOwner.handle == gpu.handle);
  OK(hsa_agent_iterate_regions(gpu, collect<hsa_region_t>, &regions));
  for (; hsa_region_get_info(regions.back(), HSA_REGION_INFO_GLOBAL_FLAGS, &flags), !(flags & HSA_REGION_GLOBAL_FLAG_KERNARG);) regions.pop_back();
  OK(hsa_memory_allocate(regions.back(), argument_bytes, &dispatch.kernarg_address));
  int** arguments = static_cast<int**>(dispatch.kernarg_address);

  // A barrier holds back more dispatches than the ring has room for, and a copy waits for them all.
  static std::atomic<int> complaint, handled;
  complaint = handled = 0;
  hsa_queue_t* queue;
  hsa_signal_t gate = signal_of(1), never = signal_of(1), done = signal_of(200), copied = signal_of(1);
  OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, [](hsa_status_t status, hsa_queue_t*, void*) { complaint = status; }, nullptr, 0, 0, &queue));
  OK(hsa_amd_memory_async_copy(values, host, on_device, gpu, sizeof values, 1, &done, copied));
  OK(hsa_amd_signal_async_handler(copied, HSA_SIGNAL_CONDITION_LT, 1, [](hsa_signal_value_t, void*) { return handled++, false; }, nullptr));
  submit(queue, hsa_barrier_or_packet_t{0, 0, 0, {never, gate}}, HSA_PACKET_TYPE_BARRIER_OR);
  submit(queue, hsa_barrier_and_packet_t{0, 0, 0, {gate}}, HSA_PACKET_TYPE_BARRIER_AND);
  dispatch.completion_signal = done;
  submit(queue, dispatch, HSA_PACKET_TYPE_KERNEL_DISPATCH);
  EXPECT(!reaches_zero(copied, 1000000) && hsa_signal_load_relaxed(done) == 200);
  arguments[0] = on_device, arguments[1] = locked;
  hsa_signal_subtract_screlease(gate, 1);
  const uint64_t before_the_last = since_boot();
  for (int round = 1; round < 200; round++) submit(queue, dispatch, HSA_PACKET_TYPE_KERNEL_DISPATCH);
  EXPECT(reaches_zero(copied) && values[0] == 601 && values[99] == 601 && values[100] == 1);
  while (!handled) {}

  // Timestamps are the host's time since it was started. A signal keeps them in the agent's ticks.
  hsa_amd_profiling_dispatch_time_t times;
  uint64_t now, converted;
  OK(hsa_amd_profiling_get_dispatch_time(gpu, done, &times));
  OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now));
  EXPECT(before_the_last <= times.start && times.start <= times.end && times.end <= now && now <= since_boot());
  OK(hsa_amd_profiling_convert_tick_to_system_domain(gpu, reinterpret_cast<amd_signal_t*>(done.handle)->end_ts, &converted));
  EXPECT(converted == times.end);

  // Neither a bad packet nor a fault leaves the program waiting.
  hsa_signal_store_relaxed(done, 2);
  submit(queue, dispatch, 77);
  while (complaint != HSA_STATUS_ERROR_INVALID_PACKET_FORMAT) {}
  OK(hsa_amd_memory_unlock(&step));
  submit(queue, dispatch, HSA_PACKET_TYPE_KERNEL_DISPATCH);
  while (complaint != HSA_STATUS_ERROR_MEMORY_FAULT) {}
  EXPECT(reaches_zero(done) && handled == 1);
  OK(hsa_signal_destroy(gate));
  EXPECT(hsa_signal_destroy(gate) == HSA_STATUS_ERROR_INVALID_SIGNAL);
  return 0;
}

int main(int, char** argv) {
  uint16_t version;
  // The second session starts with what the first left behind: a queue, memory, and a device that has failed.
  for (int round = 0; round < 2; round++) {
    EXPECT(hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &version) == HSA_STATUS_ERROR_NOT_INITIALIZED);
    OK(hsa_init());
    OK(hsa_init());
    OK(hsa_shut_down());
    EXPECT(session(argv[1]) == 0);
    OK(hsa_shut_down());
    EXPECT(hsa_shut_down() == HSA_STATUS_ERROR_NOT_INITIALIZED);
  }
  puts("both sessions were right");
}
