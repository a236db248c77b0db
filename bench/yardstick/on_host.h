// Runs some workgroups of a kernel on the host, from the same source, to check a device's result.
#pragma once
#include <pthread.h>
#include <cstring>
#include <thread>

namespace host {
struct Ids { int local[2], group[2], size[2], all[2]; };
inline thread_local Ids ids;
inline pthread_barrier_t barrier;
struct float2 { float x, y; };
struct float4 { float x, y, z, w; };
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }

#undef KERNEL
#undef GLOBAL
#undef SHARED
#undef BARRIER
#undef LOCAL_ID
#undef LOCAL_SIZE
#undef GROUP_ID
#undef GLOBAL_ID
#undef GLOBAL_SIZE
#define KERNEL inline void
#define GLOBAL
#define SHARED static
#define BARRIER() pthread_barrier_wait(&barrier)
#define LOCAL_ID(axis) ids.local[axis]
#define LOCAL_SIZE(axis) ids.size[axis]
#define GROUP_ID(axis) ids.group[axis]
#define GLOBAL_ID(axis) (ids.group[axis] * ids.size[axis] + ids.local[axis])
#define GLOBAL_SIZE(axis) ids.all[axis]
#include KERNELS

// The first workgroup, the last and one between, with a thread for each of their threads.
inline void run_some(Size all, Size group, std::function<void()> kernel) {
  int width = group.x, height = group.y, across = all.x / width, count = across * (all.y / height);
  pthread_barrier_init(&barrier, nullptr, width * height);
  for (int number : {0, count * 5 / 9, count - 1}) {
    std::vector<std::thread> threads;
    for (int at = 0; at < width * height; at++)
      threads.emplace_back([&, at] {
        ids = {{at % width, at / width}, {number % across, number / across}, {width, height}, {int(all.x), int(all.y)}};
        kernel();
      });
    for (auto& thread : threads) thread.join();
  }
  pthread_barrier_destroy(&barrier);
}

// Becomes a pointer of whatever type the kernel takes.
struct Pointer {
  void* address;
  template <class T> operator T*() const { return (T*)address; }
};
template <class T> T argument(T& value) { return value; }
template <class T> Pointer argument(Buffer<T>& buffer) { return {buffer.data()}; }
}  // namespace host

template <class T> T on_device(T& value) { return value; }
template <class T> Memory on_device(Buffer<T>& buffer) { return buffer.on_device; }

// Wherever the host has written something other than zero, the device must have the same.
template <class T> bool agrees(Buffer<T>& out) {
  std::vector<T> want = out;
  out.pull();
  size_t compared = 0;
  for (size_t i = 0; i < want.size(); i++) {
    if (want[i] == 0) continue;
    if (std::is_integral_v<T> ? out[i] != want[i] : !near(out[i], want[i], sizeof(T) == 8 ? 1e-12 : 2e-3)) return false;
    compared++;
  }
  return compared > 0;
}

#define MEASURE(name, all, group, ...)                                                           \
  [&](auto& out, auto&&... rest) {                                                               \
    measure(#name, [&] { LAUNCH(name, all, group, out.on_device, on_device(rest)...); }, [&] {   \
      host::run_some(all, group, [&] { host::name(host::argument(out), host::argument(rest)...); }); \
      return agrees(out);                                                                        \
    });                                                                                          \
  }(__VA_ARGS__)

using Floats = Buffer<float>;
using Words = Buffer<unsigned>;
using Bytes = Buffer<unsigned char>;
inline const Size ROW{256}, SQUARE{16, 16};

inline Size line(size_t n) { return {n}; }
inline Size square(size_t n) { return {n, n}; }
