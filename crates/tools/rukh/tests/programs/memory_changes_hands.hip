// Kernels, copies, fills, a kernel that recurses and the host itself use the same device memory by turns.
// prints: every side saw the last write
#include "check.h"
#include <cstring>
#include <vector>

const int COUNT = 5000;

__global__ void add(unsigned char* bytes, int step) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < COUNT) bytes[at] += step;
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__global__ void add_by_recursion(unsigned char* bytes, int n) { bytes[threadIdx.x] += fibonacci(n); }

std::vector<unsigned char> model(COUNT);

void add_to_both(unsigned char* bytes, int step) {
  add<<<(COUNT + 63) / 64, 64>>>(bytes, step);
  for (auto& byte : model) byte += step;
}

bool agrees(const unsigned char* bytes) {
  std::vector<unsigned char> copy(COUNT);
  return hipMemcpy(copy.data(), bytes, COUNT, hipMemcpyDeviceToHost) == hipSuccess && copy == model;
}

// Each case starts with new memory that a kernel has written.
unsigned char* written() {
  unsigned char* bytes = nullptr;
  for (int at = 0; at < COUNT; at++) model[at] = at * 7;
  if (hipMalloc(&bytes, COUNT) || hipMemcpy(bytes, model.data(), COUNT, hipMemcpyHostToDevice)) abort();
  add_to_both(bytes, 1);
  if (hipDeviceSynchronize()) abort();
  return bytes;
}

int main() {
  unsigned char* bytes = written();
  for (int step = 0; step < 200; step++) add_to_both(bytes, step);
  EXPECT(agrees(bytes));

  OK(hipMemset(bytes + 1, 9, 2));
  OK(hipMemset(bytes + 13, 5, 1001));
  OK(hipMemsetD16((hipDeviceptr_t)(bytes + 2002), 0x0102, 4));
  OK(hipMemcpy(bytes + 3001, "abc", 3, hipMemcpyHostToDevice));
  memset(&model[1], 9, 2);
  memset(&model[13], 5, 1001);
  memcpy(&model[2002], "\2\1\2\1\2\1\2\1", 8);
  memcpy(&model[3001], "abc", 3);
  OK(hipMemcpy(bytes + 4000, bytes + 7, 99, hipMemcpyDeviceToDevice));
  memcpy(&model[4000], &model[7], 99);
  add_to_both(bytes, 3);
  EXPECT(agrees(bytes));

  add_by_recursion<<<1, 64>>>(bytes, 6);
  for (int at = 0; at < 64; at++) model[at] += 8;
  add_to_both(bytes, 2);
  EXPECT(agrees(bytes));
  OK(hipFree(bytes));

  // As with a card that maps all of its memory on the host.
  bytes = written();
  EXPECT(bytes[4500] == model[4500]);
  bytes[17] = model[17] = 99;
  add_to_both(bytes, 4);
  EXPECT(agrees(bytes));
  OK(hipFree(bytes));

  puts("every side saw the last write");
}
