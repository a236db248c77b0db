// Code that looks like a bug in machine code, and is none. A heading gives the case's flags, and what it prints at its end.
#include "cases.h"
#include <hip/hip_cooperative_groups.h>

// == lock | --check memory,race,wait,uninit | hipSuccess
__device__ void add_under_lock(int* lock, int* counter, int amount) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *counter += amount;
  __threadfence();
  atomicExch(lock, 0);
}
__global__ void locked(int* lock, int* counter, const int* amounts) {
  __shared__ int own_lock, own_counter;
  if (threadIdx.x == 0) own_lock = own_counter = 0;
  __syncthreads();
  if (threadIdx.x % warpSize == 0) add_under_lock(&own_lock, &own_counter, amounts[threadIdx.x] + 1);
  __syncthreads();
  if (threadIdx.x == 0) add_under_lock(lock, counter, own_counter * warpSize + amounts[0]);
}
CASE(lock) {
  int* counter = zeros<int>(1);
  locked<<<40, 256>>>(zeros<int>(1), counter, zeros<int>(256));
  MUST(fetch(counter) == 40 * 256);
}

// == flags | --check memory,race,wait,uninit | hipSuccess
template <int way> __global__ void chain(int* flags, int* sums) {
  int before = 0;
  if (blockIdx.x > 0) {
    int* flag = &flags[blockIdx.x - 1];
    if (threadIdx.x == 0)
      while (!(way == 0 ? *(volatile int*)flag : way == 1 ? atomicAdd(flag, 0) : way == 2 ? atomicCAS(flag, 1, 2) : __atomic_load_n(flag, __ATOMIC_ACQUIRE))) {}
    __syncthreads();
    __threadfence();
    before = sums[id() - 1 - 2 * threadIdx.x];
  }
  sums[id()] = before + 1;
  __threadfence();
  __syncthreads();
  int* flag = &flags[blockIdx.x];
  if (threadIdx.x == 0) way == 0 ? void(*(volatile int*)flag = 1) : way == 3 ? __atomic_store_n(flag, 1, __ATOMIC_RELEASE) : void(atomicExch(flag, 1));
}
CASE(flags) {
  for (auto kernel : {chain<0>, chain<1>, chain<2>, chain<3>}) {
    int* sums = unwritten<int>(20 * 128);
    kernel<<<20, 128>>>(zeros<int>(20), sums);
    MUST(fetch(sums + 19 * 128) == 20);
  }
}

// == flag_in_shared_memory | --check memory,race,wait,uninit | hipSuccess
__global__ void relay(int* out, unsigned sender) {
  __shared__ int data[2], ready[2];
  if (threadIdx.x < 2) ready[threadIdx.x] = 0;
  __syncthreads();
  if (threadIdx.x == sender) {
    data[0] = 5;
    __threadfence_block();
    *(volatile int*)&ready[0] = 1;
    data[1] = 6;
    __atomic_store_n(&ready[1], 1, __ATOMIC_RELEASE);
  }
  if (threadIdx.x / 64 != sender / 64) {
    while (!*(volatile int*)&ready[0]) {}
    __threadfence_block();
    int first = data[0];
    while (!__atomic_load_n(&ready[1], __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(1);
    out[threadIdx.x] = first + data[1];
  }
}
CASE(flag_in_shared_memory) {
  int* out = zeros<int>(128);
  relay<<<1, 128>>>(out, 0), relay<<<1, 128>>>(out, 64);
  MUST(fetch(out) == 11 && fetch(out + 127) == 11);
}

// == last_workgroup_finishes | --check memory,race,wait,uninit | hipSuccess
__global__ void sum_parts(int* parts, unsigned* done, int* total) {
  __shared__ bool is_last;
  parts[id()] = 1;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicAdd(done, 1) == gridDim.x - 1;
  __syncthreads();
  if (!is_last) return;
  int sum = 0;
  for (unsigned i = threadIdx.x; i < gridDim.x * blockDim.x; i += blockDim.x) sum += parts[i ^ 127];
  atomicAdd(total, sum);
  if (threadIdx.x == 0) *done = 0;
}
CASE(last_workgroup_finishes) {
  int* total = zeros<int>(1);
  sum_parts<<<100, 128>>>(unwritten<int>(12800), zeros<unsigned>(1), total);
  MUST(fetch(total) == 12800);
}

// == grid_barrier | --check memory,race,wait,uninit | hipSuccess
__global__ void rotate(int* from, int* to) {
  for (int round = 0; round < 3; round++) {
    to[id()] = from[(id() + 200) % 512] + 1;
#ifndef __GFX12__  // The device library that the tests have is older than gfx12's barriers.
    cooperative_groups::this_grid().sync();
#endif
    int* other = from;
    from = to, to = other;
  }
}
CASE(grid_barrier) {
  int *from = zeros<int>(512), *to = unwritten<int>(512);
  void* arguments[] = {&from, &to};
  MUST(hipLaunchCooperativeKernel((void*)rotate, 4, 128, arguments, 0, 0) == hipSuccess);
  MUST(fetch(to) == 3);
}

// == atomics | --check memory,race,wait,uninit | hipSuccess
__device__ void own_maximum(float* at, float value) {
  int old = *(int*)at, assumed;
  do {
    assumed = old;
    old = atomicCAS((int*)at, assumed, __float_as_int(fmaxf(value, __int_as_float(assumed))));
  } while (old != assumed);
}
__global__ void contend(float* floats, double* sum) {
  __shared__ float own[2];
  if (threadIdx.x < 2) own[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&own[0], 1), own_maximum(&own[1], threadIdx.x);
  __syncthreads();
  atomicAdd(&floats[0], own[0]), own_maximum(&floats[1], own[1]), atomicAdd(sum, 1.0);
}
__global__ void greatest(float* most) { own_maximum(most, id()); }
__global__ void greatest_if_needed(int* most) {
  if (int(id()) > *most) atomicMax(most, id());
}
__global__ void all_agree(int* found) { *found = 1; }
CASE(atomics) {
  double* sum = zeros<double>(1);
  contend<<<6, 192>>>(zeros<float>(2), sum);
  greatest<<<6, 192>>>(zeros<float>(1)), greatest_if_needed<<<6, 192>>>(zeros<int>(1)), all_agree<<<6, 192>>>(zeros<int>(1));
  MUST(fetch(sum) == 6 * 192);
}

// == atomic_stores | --check memory,race,wait,uninit | hipSuccess
__global__ void last_one_wins(int* winners, int* out) {
  __shared__ int last;
  atomicExch(&last, threadIdx.x);
  __syncthreads();
  out[id()] = last;
  atomicExch(&winners[0], id() + 1);
  __atomic_store_n(&winners[1], id(), __ATOMIC_RELAXED);
  if (threadIdx.x % 3 == 0)
    atomicExch(&winners[2], blockIdx.x);
}
CASE(atomic_stores) { last_one_wins<<<6, 192>>>(zeros<int>(3), zeros<int>(6 * 192)); }

// == neighbours | --check memory,race,wait,uninit | hipSuccess
__global__ void odd_bytes(unsigned char* out, const unsigned char* in, unsigned n) {
  __shared__ unsigned char row[131];
  if (id() >= n) return;
  row[threadIdx.x + 3] = in[id()];
  __syncthreads();
  out[id() + 1] = row[threadIdx.x + 3] + row[3];
}
__global__ void within_a_wave(int* out) {
  __shared__ volatile int row[128];
  row[threadIdx.x] = 1;
  for (int step = 1; step < 32; step *= 2) row[threadIdx.x] += row[threadIdx.x ^ step];
  out[id()] = row[threadIdx.x];
}
CASE(neighbours) {
  odd_bytes<<<3, 128>>>(unwritten<unsigned char>(300), zeros<unsigned char>(299), 299);
  within_a_wave<<<2, 128>>>(unwritten<int>(256));
}

// == padding | --check memory,race,wait,uninit | hipSuccess
struct Padded { char tag; double value; short small; };
struct Bits { unsigned low : 3, high : 7; };
__global__ void make(Padded* out, Bits* bits) {
  out[id()].tag = 1, out[id()].value = 2, out[id()].small = 3;
  bits[id()].high = id();
}
__global__ void shuffle(Padded* out, const Padded* in) {
  __shared__ Padded staged[64];
  staged[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = staged[63 - threadIdx.x];
}
__global__ void add_fields(double* out, const Padded* in, const Bits* bits, const short* __restrict__ only) {
  Padded own = in[threadIdx.x], first = in[0];
  out[threadIdx.x] = own.tag + own.value + own.small + first.tag + first.small + bits[threadIdx.x].high + *(const short*)__builtin_assume_aligned(only, 4);
}
CASE(padding) {
  Padded *made = unwritten<Padded>(64), *moved = unwritten<Padded>(64);
  Bits* bits = unwritten<Bits>(64);
  double* out = unwritten<double>(64);
  make<<<1, 64>>>(made, bits), shuffle<<<1, 64>>>(moved, made);
  add_fields<<<1, 64>>>(out, moved, bits, zeros<short>(1));
  MUST(fetch(out + 5) == 15);
}

// == unused_sums | --check memory,race,wait,uninit | hipSuccess
__global__ void scan(float* out, const float* in, unsigned n) {
  __shared__ float part[128];
  float sum = in[threadIdx.x];
  for (unsigned step = 1; step < 128; step *= 2) {
    part[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x >= step) sum += part[threadIdx.x - step];
    __syncthreads();
  }
  if (threadIdx.x < n) out[threadIdx.x] = sum;
}
CASE(unused_sums) {
  float* in = unwritten<float>(128);
  MUST(hipMemset(in, 0, 70 * sizeof(float)) == hipSuccess);
  scan<<<1, 128>>>(unwritten<float>(70), in, 70);
}

// == unused_products | --check memory,race,wait,uninit | hipSuccess
__global__ void multiply(float* out, const float* in) {
  float product = small_product(in[threadIdx.x], 2);
  if (threadIdx.x < 60) out[threadIdx.x] = product;
}
CASE(unused_products) {
  float* in = unwritten<float>(64);
  MUST(hipMemset(in, 0, 60 * sizeof(float)) == hipSuccess);
  multiply<<<1, 64>>>(unwritten<float>(60), in);
}

// == waits_just_enough | --check wait | hipSuccess
__global__ void past_a_store(int* out, const int* in) {
  int value;
  asm volatile(LOAD " %0, %1\n" STORE " %2, %3\n" WAIT_FOR_LOAD_BEFORE_STORE "v_not_b32 %0, %0\n" WAIT
               : "=&v"(value) : "v"(in + threadIdx.x), "v"(out + threadIdx.x), "v"(0));
}
CASE(waits_just_enough) { past_a_store<<<1, 64>>>(zeros<int>(64), zeros<int>(64)); }

// == rows_end_with_their_memory | --check memory | hipSuccess
__global__ void row_sums(int* out, const unsigned char* in, int width, unsigned n) {
  __shared__ int row[101];
  int sum = 1;
  if (threadIdx.x < n) {
    for (int i = 0; i < width; i++) sum += in[threadIdx.x * width + i];
    row[threadIdx.x] = sum;
  }
  __syncthreads();
  if (threadIdx.x < n) out[threadIdx.x] = row[threadIdx.x] + (threadIdx.x > 0 ? row[threadIdx.x - 1] : 0);
}
CASE(rows_end_with_their_memory) {
  int* out = unwritten<int>(101);
  row_sums<<<1, 128>>>(out, zeros<unsigned char>(101 * 37), 37, 101);
  MUST(fetch(out + 100) == 2);
}

// == an_unchecked_kernel_writes | --check uninit --check-kernels increment | hipSuccess
__global__ void clear(int* out) { out[threadIdx.x] = 0; }
__global__ void increment(int* out) { out[threadIdx.x] += 1; }
CASE(an_unchecked_kernel_writes) {
  int* memory = unwritten<int>(64);
  clear<<<1, 64>>>(memory), increment<<<1, 64>>>(memory);
}

// == all_is_freed | --check all | hipSuccess
__global__ void speak(int* out) {
  if (threadIdx.x % 64 == 0) printf("%s", "");
  out[id()] = 0;
}
CASE(all_is_freed) {
  static struct Holder {
    int* memory = unwritten<int>(256);
    ~Holder() { (void)hipFree(memory); }
  } holder;
  speak<<<2, 128>>>(holder.memory);
  void* pooled;
  MUST(hipMallocAsync(&pooled, 256, 0) == hipSuccess && hipFreeAsync(pooled, 0) == hipSuccess);
}

// == order | | hipSuccess
__global__ void sign(unsigned* book) {
  if (threadIdx.x % 64 == 0) book[1 + atomicAdd(book, 1)] = id() / 64;
}
CASE(order) {
  unsigned* book = zeros<unsigned>(25);
  sign<<<6, 256>>>(book);
  for (int i = 1; i <= 24; i++) printf("%u ", fetch(book + i));
}

// == streams_in_order | --check all | hipSuccess
__global__ void advance(int* out, const int* in) { out[id()] = in[id()] + 1; }
CASE(streams_in_order) {
  hipStream_t first = new_stream();
  hipStream_t second = new_stream();
  hipEvent_t event;
  MUST(hipEventCreate(&event) == hipSuccess);
  void* memory;
  MUST(hipMallocAsync(&memory, 2048, first) == hipSuccess);
  int* low = static_cast<int*>(memory);
  int* high = low + 256;
  MUST(hipMemsetAsync(low, 0, 2048, first) == hipSuccess);
  // By an event.
  MUST(hipEventRecord(event, first) == hipSuccess);
  MUST(hipStreamWaitEvent(second, event, 0) == hipSuccess);
  advance<<<2, 128, 0, second>>>(high, low);
  // By the host.
  MUST(hipStreamSynchronize(second) == hipSuccess);
  advance<<<2, 128, 0, first>>>(low, high);
  MUST(hipEventRecord(event, first) == hipSuccess);
  while (hipEventQuery(event) != hipSuccess) {}
  // Unordered, but each in its own half.
  advance<<<2, 128, 0, first>>>(low, low);
  advance<<<2, 128, 0, second>>>(high, high);
  MUST(hipDeviceSynchronize() == hipSuccess);
  MUST(fetch(low) == 3 && fetch(high) == 2);
  MUST(hipFreeAsync(memory, second) == hipSuccess);
}

// == null_stream_orders | --check race | hipSuccess
CASE(null_stream_orders) {
  hipStream_t blocking;
  MUST(hipStreamCreate(&blocking) == hipSuccess);
  int* data = zeros<int>(256);
  advance<<<2, 128, 0, blocking>>>(data, data);
  MUST(fetch(data + 200) == 1);
}

// == ticket_with_fences | --check race | hipSuccess
__global__ void total_of_blocks(int* partial, unsigned* tickets, int* out) {
  partial[blockIdx.x] = blockIdx.x + 1;
  __threadfence();
  if (atomicAdd(tickets, 1) != gridDim.x - 1) return;
  __threadfence();
  for (int block = 0; block < gridDim.x; block++) *out += partial[block];
}
CASE(ticket_with_fences) {
  int* out = zeros<int>(1);
  total_of_blocks<<<4, 1>>>(zeros<int>(4), zeros<unsigned>(1), out);
  MUST(fetch(out) == 10);
}

// == one_of_two_shared_arrays | --check memory | hipSuccess
__global__ void halves(int* out) {
  __shared__ int low[48];
  __shared__ int high[48];
  int* own = threadIdx.x < 48 ? low + threadIdx.x : high + (threadIdx.x - 48);
  *own = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = low[threadIdx.x % 48] + high[threadIdx.x % 48];
}
CASE(one_of_two_shared_arrays) {
  int* out = unwritten<int>(96);
  halves<<<1, 96>>>(out);
  MUST(fetch(out + 50) == 52);
}

// == padding_and_spare_room_are_copied | --check uninit | hipSuccess
__global__ void describe(Padded* records, unsigned* found, unsigned* count) {
  records[id()].tag = 1;
  records[id()].value = 2;
  if (id() % 7 == 0) found[atomicAdd(count, 1)] = id();
}
CASE(padding_and_spare_room_are_copied) {
  Padded* records = unwritten<Padded>(128);
  unsigned* found = unwritten<unsigned>(128);
  describe<<<2, 64>>>(records, found, zeros<unsigned>(1));
  Padded host[128];
  MUST(hipMemcpy(host, records, sizeof host, hipMemcpyDeviceToHost) == hipSuccess);
  MUST(hipMemcpy(host, found, 128 * sizeof(unsigned), hipMemcpyDeviceToHost) == hipSuccess);
}
