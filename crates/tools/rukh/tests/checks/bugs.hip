// One bug in each case. A heading gives the case's flags, and what the program must print at its end.
#include "cases.h"
#include <cassert>
#include <dlfcn.h>

// == write_past_end | --check memory | hipErrorIllegalAddress
__global__ void fill(int* out, unsigned n) {
  if (id() <= n)
    out[id()] = 3;  // finding: out-of-bounds
}
CASE(write_past_end) { fill<<<4, 256>>>(zeros<int>(1000), 1000); }

// == read_over_the_end | --check memory | hipErrorIllegalAddress
__global__ void sum_quads(int* out, const int4* in) {
  int4 quad = in[threadIdx.x];  // finding: out-of-bounds
  out[threadIdx.x] = quad.x + quad.y + quad.z + quad.w;
}
CASE(read_over_the_end) { sum_quads<<<1, 64>>>(zeros<int>(64), (int4*)zeros<int>(255)); }

// == far_into_the_red_zone | --check memory | hipErrorIllegalAddress
__global__ void stride(int* out, int step) {
  out[int(threadIdx.x) * step] = 1;  // finding: out-of-bounds
}
CASE(far_into_the_red_zone) {
  int* out = zeros<int>(4096);
  zeros<int>(4096), zeros<int>(4096);
  stride<<<1, 2>>>(out, -4000);
}

// == shared_overrun | --check memory | hipErrorIllegalAddress
__global__ void left_neighbour(int* out, int distance) {
  __shared__ int row[128];
  row[threadIdx.x] = threadIdx.x;
  __syncthreads();
  int left = row[int(threadIdx.x) - distance];  // finding: out-of-bounds
  out[threadIdx.x] = left;
}
CASE(shared_overrun) { left_neighbour<<<1, 128>>>(zeros<int>(128), 1); }

// == dynamic_shared_too_small | --check memory | hipErrorIllegalAddress
__global__ void stage(int* out) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = threadIdx.x;  // finding: out-of-bounds
  __syncthreads();
  out[threadIdx.x] = staged[threadIdx.x ^ 1];
}
CASE(dynamic_shared_too_small) { stage<<<1, 128, 128 * sizeof(int) - 1>>>(zeros<int>(128)); }

// == private_overrun | --check memory | hipErrorIllegalAddress
__global__ void window(int* out, int count) {
  volatile int kept[100];
  for (int i = 0; i < count; i++)
    kept[i] = i;  // finding: out-of-bounds
  out[threadIdx.x] = kept[threadIdx.x];
}
CASE(private_overrun) { window<<<1, 64>>>(zeros<int>(64), 110); }

// == stale_pointer | | hipErrorIllegalAddress
__device__ __attribute__((noinline)) int peek(const int* at) {
  return *at;  // finding: use-after-free
}
__global__ void peek_all(int* out, const int* in) { out[threadIdx.x] = peek(in + threadIdx.x) + 1; }
CASE(stale_pointer) {
  int *out = zeros<int>(64), *in = zeros<int>(64);
  MUST(hipFree(in) == hipSuccess);
  peek_all<<<1, 64>>>(out, in);
}

// == freed_in_stream_order | --check memory | hipErrorIllegalAddress
__global__ void touch(int* out) {
  out[threadIdx.x] = 1;  // finding: use-after-free
}
CASE(freed_in_stream_order) {
  int *first, *second;
  MUST(hipMallocAsync((void**)&first, 256, 0) == hipSuccess);
  MUST(hipFreeAsync(first, 0) == hipSuccess);
  MUST(hipMallocAsync((void**)&second, 256, 0) == hipSuccess);
  touch<<<1, 64>>>(first);
}

// == bad_calls | --check memory | hipSuccess
CASE(bad_calls) {
  std::vector<int> values(101);
  int* memory = zeros<int>(100);
  MUST(hipMemcpy(memory, values.data(), 404, hipMemcpyHostToDevice) == hipErrorInvalidValue);  // finding: out-of-bounds
  MUST(hipFree(memory) == hipSuccess);
  MUST(hipMemset(memory, 0, 4) == hipErrorInvalidValue);  // finding: use-after-free
  MUST(hipFree(memory) == hipErrorInvalidValue);  // finding: use-after-free
}

// == bad_operand | --check memory | hipSuccess
CASE(bad_operand) {
  void *library = dlopen("librocblas.so", RTLD_NOW), *handle;
  MUST(library && ((int (*)(void**))dlsym(library, "rocblas_create_handle"))(&handle) == 0);
  auto scale = (int (*)(void*, int, const float*, float*, int))dlsym(library, "rocblas_sscal");
  float factor = 2, *values = zeros<float>(100);
  MUST(scale(handle, 100, &factor, values, 1) == 0);
  MUST(scale(handle, 101, &factor, values, 1) != 0);  // finding: out-of-bounds
}

// == failed_assertion | | hipErrorLaunchFailure
__global__ void below(unsigned limit) {
  assert(id() < limit);  // finding: trap
}
CASE(failed_assertion) { below<<<1, 64>>>(63); }

// == endless_recursion | --check memory | hipErrorIllegalAddress
// finding: stack-overflow
__device__ __attribute__((noinline)) unsigned descend(unsigned depth) {
  volatile unsigned kept = depth;
  return depth == 0 ? 1 : (descend(depth - 2) ^ kept) * 3;
}
__global__ void recurse(unsigned* out, unsigned depth) { out[threadIdx.x] = descend(depth); }
CASE(endless_recursion) { recurse<<<1, 64>>>(zeros<unsigned>(64), 9); }

// == flag_never_set | --timeout 0.1 | hipErrorLaunchTimeOut
__global__ void await(volatile int* flag) {
  if (threadIdx.x < 64)
    while (*flag == 0) {}  // finding: hang
  __syncthreads();
  flag[1] = 1;
}
CASE(flag_never_set) { await<<<1, 128>>>(zeros<int>(2)); }

// == missing_barrier | --check race | hipSuccess
__global__ void reverse(int* out) {
  __shared__ int row[128];
  row[threadIdx.x] = threadIdx.x;
  int mirrored = row[127 - threadIdx.x];  // finding: race
  out[threadIdx.x] = mirrored;
}
CASE(missing_barrier) { reverse<<<1, 128>>>(zeros<int>(128)); }

// == tile_refilled_too_soon | --check race | hipSuccess
__global__ void tiles(int* out, const int* in, int rounds) {
  __shared__ int tile[128];
  int sum = 0;
  for (int round = 0; round < rounds; round++) {
    tile[threadIdx.x] = in[threadIdx.x + round];  // finding: race
    __syncthreads();
    sum += tile[127 - threadIdx.x];
  }
  out[threadIdx.x] = sum;
}
CASE(tile_refilled_too_soon) { tiles<<<1, 128>>>(zeros<int>(128), zeros<int>(256), 2); }

// == one_byte_of_a_word | --check race | hipSuccess
__global__ void bytes(char* text, int which) {
  text[threadIdx.x] = 'a';  // finding: race
  if (threadIdx.x == 127) text[128] = text[which];
}
CASE(one_byte_of_a_word) { bytes<<<1, 128>>>(zeros<char>(129), 6); }

// == unguarded_counter | --check race | hipSuccess
__global__ void count_groups(int* counter) {
  if (threadIdx.x == 0)
    *counter += 1;  // finding: race
}
CASE(unguarded_counter) { count_groups<<<16, 64>>>(zeros<int>(1)); }

// == last_writer_wins | --check race | hipSuccess
__global__ void overwrite(int* out, int* claims) {
  atomicExch(&claims[blockIdx.x], 1);
  out[threadIdx.x] = blockIdx.x;  // finding: race
}
CASE(last_writer_wins) { overwrite<<<2, 64>>>(zeros<int>(64), zeros<int>(2)); }

// == cleared_within_the_launch | --check race | hipSuccess
__global__ void total(float* sum) {
  if (id() == 0) *sum = 0;  // finding: race
  __syncthreads();
  atomicAdd(sum, 1.0f);
}
CASE(cleared_within_the_launch) { total<<<2, 64>>>(zeros<float>(1)); }

// == bins_read_too_soon | --check race | hipSuccess
__global__ void histogram(unsigned* out) {
  __shared__ unsigned bins[128];
  bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[threadIdx.x * 7 % 128], 1);  // finding: race
  out[threadIdx.x] = bins[threadIdx.x];
}
CASE(bins_read_too_soon) { histogram<<<1, 128>>>(zeros<unsigned>(128)); }

// == flag_before_its_data | --check race | hipSuccess
__global__ void hand_over(int* flag, int* data) {
  if (blockIdx.x == 0) {
    atomicExch(flag, 1);
    __threadfence();
    data[0] = 7;  // finding: race
  } else {
    while (atomicAdd(flag, 0) == 0) {}
    __threadfence();
    data[1] = data[threadIdx.x];
  }
}
CASE(flag_before_its_data) { hand_over<<<2, 1>>>(zeros<int>(1), zeros<int>(2)); }

// == a_lock_each | --check race | hipSuccess
__global__ void two_locks(int* locks, int* counter) {
  while (atomicCAS(&locks[blockIdx.x], 0, 1) != 0) {}
  __threadfence();
  *counter += 1;  // finding: race
  __threadfence();
  atomicExch(&locks[blockIdx.x], 0);
}
CASE(a_lock_each) { two_locks<<<2, 1>>>(zeros<int>(2), zeros<int>(1)); }

// == two_barriers | --check race | hipSuccess
__global__ void split(int* ints, float* floats) {
  if (threadIdx.x < 64) {
    ints[threadIdx.x] = 1;
    __syncthreads();  // finding: barrier-divergence
    atomicAdd(&ints[threadIdx.x], 2);
  } else {
    atomicMax(&ints[threadIdx.x], 3);
    __syncthreads();
    floats[threadIdx.x] = 4;
  }
}
CASE(two_barriers) { split<<<1, 128>>>(zeros<int>(128), zeros<float>(128)); }

// == barrier_for_some_lanes | --check race | hipSuccess
__global__ void guarded(int* out, int* more, unsigned n) {
  if (threadIdx.x < n) {
    more[threadIdx.x] = 1;
    __syncthreads();  // finding: barrier-divergence
  }
  out[threadIdx.x] = 2;
}
CASE(barrier_for_some_lanes) { guarded<<<1, 128>>>(zeros<int>(128), zeros<int>(128), 100); }

// == uneven_rounds | --check race | hipSuccess
__global__ void strided(int* out, unsigned n) {
  for (unsigned i = threadIdx.x; i < n; i += 128) {
    __syncthreads();  // finding: barrier-divergence
    out[i] = i;
  }
}
CASE(uneven_rounds) { strided<<<1, 128>>>(zeros<int>(192), 192); }

// == read_before_wait | --check wait | hipSuccess
__global__ void second_of_two(int* out, const int* in) {
  int first, second;
  asm volatile(LOAD " %0, %2\n" LOAD " %1, %2\n" WAIT_VECTOR(1) : "=&v"(first), "=&v"(second) : "v"(in + threadIdx.x));
  asm volatile("v_not_b32 %0, %0" : "+v"(first));
  asm volatile("v_xor_b32 %0, %0, %1" : "+v"(first) : "v"(second));  // finding: missing-wait
  asm volatile(WAIT : : "v"(second));
  out[threadIdx.x] = first;
}
CASE(read_before_wait) { second_of_two<<<1, 64>>>(zeros<int>(64), zeros<int>(64)); }

// == counting_on_a_store | --check wait | hipSuccess
__global__ void past_a_store(int* out, const int* in) {
  int value;
  asm volatile(LOAD " %0, %1\n" STORE " %2, %3\n" WAIT_TOO_LITTLE : "=&v"(value) : "v"(in + threadIdx.x), "v"(out + threadIdx.x), "v"(0));
  asm volatile("v_not_b32 %0, %0" : "+v"(value));  // finding: missing-wait
  asm volatile(WAIT);
}
CASE(counting_on_a_store) { past_a_store<<<1, 64>>>(zeros<int>(64), zeros<int>(64)); }

// == wait_on_the_wrong_counter | --check wait | hipSuccess
__global__ void wrong_counter(int* out) {
  int value;
  asm volatile(READ_LDS " %0, %1\n" WAIT_VECTOR(0) : "=&v"(value) : "v"(4 * threadIdx.x));
  asm volatile("v_mov_b32 %0, 1" : "+v"(value));  // finding: missing-wait
  asm volatile(WAIT);
  out[threadIdx.x] = value;
}
CASE(wait_on_the_wrong_counter) { wrong_counter<<<1, 64, 256>>>(zeros<int>(64)); }

// == scalars_come_in_any_order | --check wait | hipSuccess
__global__ void two_scalars(int* out, const int* in) {
  int first, second;
  asm volatile(LOAD_SCALAR " %0, %2, 0\n" LOAD_SCALAR " %1, %2, 4\n" WAIT_SCALAR(1) : "=&s"(first), "=&s"(second) : "s"(in));
  asm volatile("s_brev_b32 %0, %0" : "+s"(first));  // finding: missing-wait
  asm volatile(WAIT : : "s"(second));
  out[threadIdx.x] = first;
}
CASE(scalars_come_in_any_order) { two_scalars<<<1, 64>>>(zeros<int>(64), zeros<int>(2)); }

// == upload_too_short | --check uninit | hipSuccess
__global__ void twice(int* out, const int* in) {
  int value = in[threadIdx.x];  // finding: uninitialized
  out[threadIdx.x] = 2 * value;
}
CASE(upload_too_short) {
  std::vector<int> values(128, 1);
  int *uploaded = unwritten<int>(128), *copied = zeros<int>(128);
  MUST(hipMemcpy(uploaded, values.data(), 100 * sizeof(int), hipMemcpyHostToDevice) == hipSuccess);
  MUST(hipMemcpy(copied, uploaded, 128 * sizeof(int), hipMemcpyDeviceToDevice) == hipSuccess);
  twice<<<1, 128>>>(unwritten<int>(128), copied);
}

// == copied_then_tested | --check uninit | hipSuccess
__global__ void copy(int* out, const int* in) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void mark_positive(int* out, const int* in) {
  int value = in[threadIdx.x];  // finding: uninitialized
  if (value > 0) atomicAdd(out, 1);
}
CASE(copied_then_tested) {
  int* copied = zeros<int>(64);
  copy<<<1, 64>>>(copied, unwritten<int>(64));
  mark_positive<<<1, 64>>>(zeros<int>(1), copied);
}

// == index_never_written | --check uninit | hipSuccess
__global__ void gather(int* out, const int* in, const unsigned char* places) {
  unsigned place = places[threadIdx.x];  // finding: uninitialized
  out[threadIdx.x] = in[place];
}
CASE(index_never_written) { gather<<<1, 64>>>(unwritten<int>(64), zeros<int>(256), unwritten<unsigned char>(64)); }

// == counter_never_cleared | --check uninit | hipSuccess
__global__ void count_threads(unsigned* counts) {
  atomicAdd(&counts[threadIdx.x % 4], 1);  // finding: uninitialized
}
CASE(counter_never_cleared) { count_threads<<<1, 64>>>(unwritten<unsigned>(4)); }

// == half_of_a_tree_unfilled | --check uninit | hipSuccess
__global__ void reduce(float* out, unsigned n) {
  __shared__ float part[128];
  if (threadIdx.x < n) part[threadIdx.x] = 1;
  for (int step = 64; step > 0; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) part[threadIdx.x] += part[threadIdx.x + step];  // finding: uninitialized
  }
  if (threadIdx.x == 0) *out = part[0];
}
CASE(half_of_a_tree_unfilled) { reduce<<<1, 128>>>(unwritten<float>(1), 127); }

// == tile_has_a_hole | --check uninit | hipSuccess
__global__ void mirror(int* out, unsigned n) {
  __shared__ int tile[64];
  if (threadIdx.x < n) tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  int value = tile[63 - threadIdx.x];  // finding: uninitialized
  out[threadIdx.x] = value;
}
CASE(tile_has_a_hole) { mirror<<<1, 64>>>(unwritten<int>(64), 63); }

// == into_a_matrix_product | --check uninit | hipSuccess
__global__ void multiply(float* out, const float* in) {
  float value = in[threadIdx.x];  // finding: uninitialized
  float product = small_product(value, 2);
  if (threadIdx.x == 63) *out = product;
}
CASE(into_a_matrix_product) {
  float* in = unwritten<float>(64);
  MUST(hipMemset(in, 0, 60 * sizeof(float)) == hipSuccess);
  multiply<<<1, 64>>>(unwritten<float>(1), in);
}

// == buffers_leak | --check leak | hipSuccess
CASE(buffers_leak) {
  void* buffers[3];
  for (volatile int i = 0; i < 3; i = i + 1)
    MUST(hipMalloc(&buffers[i], 100) == hipSuccess);  // finding: leak
  MUST(hipFree(buffers[1]) == hipSuccess);
}

// == update_is_lost | --check race | hipSuccess
// Both waves have read before either writes, so they write the same.
__global__ void count_slowly(unsigned* counter, int rounds) {
  if (threadIdx.x % 64 != 0) return;
  unsigned value = counter[threadIdx.x / 128];
  for (int round = 0; round < rounds; round++) value = value * value + 3;
  counter[threadIdx.x / 128] = value;  // finding: race
}
CASE(update_is_lost) { count_slowly<<<1, 128>>>(zeros<unsigned>(1), 100000); }

// == streams_are_unordered | --check race | hipSuccess
__global__ void produce(int* out) {
  out[id()] = 5;  // finding: race
}
__global__ void consume(int* out, const int* in) { out[id()] = in[id()]; }
CASE(streams_are_unordered) {
  int* made = zeros<int>(256);
  int* used = zeros<int>(256);
  MUST(hipDeviceSynchronize() == hipSuccess);
  produce<<<2, 128, 0, new_stream()>>>(made);
  consume<<<2, 128, 0, new_stream()>>>(used, made);
}

// == copy_does_not_wait | --check race | hipSuccess
__global__ void produce_late(int* out) {
  out[id()] = 6;  // finding: race
}
CASE(copy_does_not_wait) {
  int* made = zeros<int>(256);
  MUST(hipDeviceSynchronize() == hipSuccess);
  produce_late<<<2, 128, 0, new_stream()>>>(made);
  fetch(made + 200);
}

// == source_is_reused | --check race | hipSuccess
CASE(source_is_reused) {
  int* staging;
  MUST(hipHostMalloc(&staging, 256) == hipSuccess);
  int* target = unwritten<int>(64);
  hipStream_t stream = new_stream();
  *staging = 1;
  MUST(hipMemcpyAsync(target, staging, 256, hipMemcpyHostToDevice, stream) == hipSuccess);  // finding: race
  *staging = 2;
  MUST(hipStreamSynchronize(stream) == hipSuccess);
}

// == freed_by_another_stream | --check race | hipSuccess
__global__ void stamp(int* out) {
  out[id()] = 7;  // finding: use-after-free
}
CASE(freed_by_another_stream) {
  hipStream_t owner = new_stream();
  void* buffer;
  MUST(hipMallocAsync(&buffer, 1024, owner) == hipSuccess);
  MUST(hipStreamSynchronize(owner) == hipSuccess);
  stamp<<<2, 128, 0, new_stream()>>>(static_cast<int*>(buffer));
  MUST(hipFreeAsync(buffer, owner) == hipSuccess);
}

// == used_after_its_streams_free | --check memory | hipErrorIllegalAddress
__global__ void stamp_late(int* out) {
  out[id()] = 8;  // finding: use-after-free
}
CASE(used_after_its_streams_free) {
  void* buffer;
  MUST(hipMallocAsync(&buffer, 1024, 0) == hipSuccess);
  MUST(hipFreeAsync(buffer, 0) == hipSuccess);
  stamp_late<<<2, 128>>>(static_cast<int*>(buffer));
}

// == ticket_without_release | --check race | hipSuccess
__global__ void total_without_release(int* partial, unsigned* tickets, int* out) {
  partial[blockIdx.x] = blockIdx.x + 1;  // finding: race
  if (atomicAdd(tickets, 1) != gridDim.x - 1) return;
  __threadfence();
  for (int block = 0; block < gridDim.x; block++) *out += partial[block];
}
CASE(ticket_without_release) {
  total_without_release<<<4, 1>>>(zeros<int>(4), zeros<unsigned>(1), zeros<int>(1));
}

// == into_the_next_shared_array | --check memory | hipSuccess
__global__ void two_tables(int* out) {
  __shared__ int keys[64];
  __shared__ int values[64];
  if (threadIdx.x < 64) values[threadIdx.x] = 1;
  __syncthreads();
  keys[threadIdx.x] = out[threadIdx.x];  // finding: out-of-bounds
  __syncthreads();
  out[threadIdx.x] = keys[(threadIdx.x + 1) % 64] + values[(threadIdx.x + 2) % 64];
}
CASE(into_the_next_shared_array) { two_tables<<<1, 72>>>(zeros<int>(72)); }

// == grid_is_rounded_down | --check uninit | hipSuccess
__global__ void number(int* out) { out[id()] = id(); }
CASE(grid_is_rounded_down) {
  int* out = unwritten<int>(1000);
  number<<<1000 / 256, 256>>>(out);
  int host[1000];
  MUST(hipMemcpy(host, out, sizeof host, hipMemcpyDeviceToHost) == hipSuccess);  // finding: uninitialized
}

// == long_launch_races_in_its_middle | --check race | hipSuccess
// By then the input is no longer followed, and the memory that is written still is.
__global__ void smooth(int* data, const int* weights) {
  int neighbour = data[blockIdx.x == 700 ? id() + 128 : id()];
  data[id()] = neighbour + weights[id()] + 1;  // finding: race
}
CASE(long_launch_races_in_its_middle) { smooth<<<1024, 128>>>(zeros<int>(1024 * 128), zeros<int>(1024 * 128)); }

// == long_launch_shares_by_its_id | --check race | hipSuccess
__global__ void exchange(int* out) {
  __shared__ int row[128];
  row[threadIdx.x] = threadIdx.x;  // finding: race
  __builtin_amdgcn_wave_barrier();
  out[id()] = row[threadIdx.x ^ (blockIdx.x == 900 ? 64 : 1)];
}
CASE(long_launch_shares_by_its_id) { exchange<<<1024, 128>>>(unwritten<int>(1024 * 128)); }

// == long_launch_leaves_its_input | --check uninit | hipSuccess
__global__ void choose(int* out, const int* usual, const int* rare) {
  const int* in = blockIdx.x == 900 ? rare : usual;
  int value = in[threadIdx.x];  // finding: uninitialized
  out[id()] = 2 * value;
}
CASE(long_launch_leaves_its_input) {
  choose<<<1024, 128>>>(unwritten<int>(1024 * 128), zeros<int>(128), unwritten<int>(128));
}
