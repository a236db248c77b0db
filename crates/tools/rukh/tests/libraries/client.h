// For programs that check themselves, and go on after a failure.
#pragma once
#include <hip/hip_runtime_api.h>
#include <cmath>
#include <complex>
#include <cstdio>
#include <unistd.h>
#include <vector>

inline int failures = 0;
#define EXPECT(truth) ((truth) || (printf("line %d: not true: %s\n", __LINE__, #truth), ++failures))
#define OK(call) EXPECT((call) == 0)

template <class T> struct Buffer {
  T *data = nullptr;
  size_t size;
  Buffer(const std::vector<T> &values) : size(values.size()) {
    OK(hipMalloc((void **)&data, size * sizeof(T)));
    OK(hipMemcpy(data, values.data(), size * sizeof(T), hipMemcpyHostToDevice));
  }
  operator T *() const { return data; }
  std::vector<T> read() const {
    std::vector<T> values(size);
    OK(hipMemcpy(values.data(), data, size * sizeof(T), hipMemcpyDeviceToHost));
    return values;
  }
  bool is(const std::vector<T> &expected, double tolerance = 0) const {
    auto values = read();
    bool agrees = expected.size() == size;
    for (size_t at = 0; agrees && at < size; at++) agrees = std::abs(values[at] - expected[at]) <= tolerance;
    return agrees;
  }
};

using Floats = std::vector<float>;
