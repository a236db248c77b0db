// Debian's rocPRIM scans and sorts as the host does, and the checks find nothing in its look-back or its ragged tiles.
// gpus: gfx900 gfx1030
// tier: full
// rukh: --check memory,race,wait,uninit
// prints: scanned and sorted
#include "check.h"
#include <algorithm>
#include <iostream>
#include <numeric>
#include <random>
#include <rocprim/device/device_merge_sort.hpp>
#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_scan.hpp>
#include <vector>

// Runs an algorithm as rocPRIM wants it: once to ask for its room, and once with that.
template <class T, class Run> int gives(const std::vector<T>& given, const std::vector<T>& wanted, Run run) {
  T *in, *out;
  void* room;
  size_t bytes = given.size() * sizeof(T), room_bytes;
  std::vector<T> found(given.size());
  OK(hipMalloc(&in, bytes));
  OK(hipMalloc(&out, bytes));
  OK(hipMemcpy(in, given.data(), bytes, hipMemcpyHostToDevice));
  OK(run(nullptr, room_bytes, in, out, given.size()));
  OK(hipMalloc(&room, room_bytes));
  OK(run(room, room_bytes, in, out, given.size()));
  OK(hipMemcpy(found.data(), out, bytes, hipMemcpyDeviceToHost));
  EXPECT(found == wanted);
  return 0;
}

template <class T> int scans(size_t count) {
  std::vector<T> given(count), sums(count);
  std::generate(given.begin(), given.end(), [random = std::mt19937(1)]() mutable { return random() % 100; });
  std::partial_sum(given.begin(), given.end(), sums.begin());
  return gives(given, sums, [](auto&&... all) { return rocprim::inclusive_scan(all..., rocprim::plus<T>()); });
}

int sorts(size_t count) {
  std::vector<unsigned> given(count);
  std::generate(given.begin(), given.end(), std::mt19937(2));
  auto sorted = given;
  std::sort(sorted.begin(), sorted.end());
  return gives(given, sorted, [](auto&&... all) { return rocprim::radix_sort_keys(all...); }) ||
         gives(given, sorted, [](auto&&... all) { return rocprim::merge_sort(all...); });
}

int main() {
  for (size_t count : {77, 5003, 100003}) EXPECT(!scans<int>(count) && !scans<double>(count) && !sorts(count));
  puts("scanned and sorted");
}
