// What a random kernel is written in. On the device these are clang's builtins. On the host each thread is a coroutine.

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

// `one` is 1, which no compiler knows. `bound` is a thread's number, and `counting[i]` is i.
// `alias` may point into `data`. `mail` starts as zeros, and `floats` and `doubles` as small whole numbers.
#define PARAMETERS                                                                                          \
  const u8 *input, const u32 *counting, u8 *data, u8 *alias, u64 *totals, float *floats, double *doubles, \
      u32 *mail, u32 *out, u32 same, u32 bound, u32 one

// The scopes of atomics, as HIP numbers them.
constexpr int workgroup = 3;
constexpr int agent = 4;

#ifdef __HIP__
#define INLINE __attribute__((device, always_inline)) inline
#define KERNEL(name, most_threads) \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, most_threads))) void name(PARAMETERS)
#define THREAD(axis) u32(__builtin_amdgcn_workitem_id_##axis())
#define GROUP(axis) u32(__builtin_amdgcn_workgroup_id_##axis())
#define SIZE(axis) u32(__builtin_amdgcn_workgroup_size_##axis())
#define LDS(type, name, count) __attribute__((shared, aligned(16))) type name[count]
#define LEAVE return
#define FENCE(scope) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, #scope)
#define BARRIER (FENCE(workgroup), __builtin_amdgcn_s_barrier(), FENCE(workgroup))
// Orders the accesses of one wave's lanes. It is no instruction.
#define WAVE_BARRIER (FENCE(wavefront), __builtin_amdgcn_wave_barrier(), FENCE(wavefront))
// Keeps the compiler from moving one branch of a wave past another.
#define CONVERGE __builtin_amdgcn_wave_barrier()
#define HIDE(variable) asm volatile("" : "+v"(variable))
#define YIELD
#define SLEEP __builtin_amdgcn_s_sleep(1)
#define COUNT_IN_WAVE(result, condition) result = __builtin_popcountll(__builtin_amdgcn_uicmp(u32(condition), 0, 33))
#define FIRST_IN_WAVE(result, value) result = __builtin_amdgcn_readfirstlane(u32(value))
#define FROM_PARTNER(result, value, bits) result = __builtin_amdgcn_ds_swizzle(u32(value), (bits) << 10 | 31)
#else
#include <coroutine>

struct Axes {
  u32 x, y, z;
};

struct Thread {
  Axes id, group, size;
  u32 number, group_number;
  bool is_at_barrier;
  // What it shows to the other lanes of its wave.
  u32 offer;
  std::coroutine_handle<> rest;

  u32 threads() const { return size.x * size.y * size.z; }
  // A workgroup's threads lie together, in order.
  u32 offer_of(u32 other) const { return other < threads() ? (this - number)[other].offer : 0; }
  u32 count_offers(u32 lanes) const {
    u32 count = 0;
    for (u32 lane = 0; lane < lanes; lane++) count += offer_of(number / lanes * lanes + lane);
    return count;
  }
};

struct Coroutine {
  struct promise_type {
    Coroutine get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

struct Launch {
  const char* name;
  Coroutine (*start)(Thread&, PARAMETERS);
  Axes grid, block;
  u32 data_bytes;
  // How far `alias` is from `data`. If that is negative, it has an allocation of its own.
  int alias_bytes;
  u32 mail_words, totals;
};

constexpr u32 MOST_GROUPS = 8;

#define INLINE inline
#define KERNEL(name, most_threads) static Coroutine name(Thread& self, PARAMETERS)
#define THREAD(axis) self.id.axis
#define GROUP(axis) self.group.axis
#define SIZE(axis) self.size.axis
#define LDS(type, name, count)                               \
  alignas(16) static type name##_of_all[MOST_GROUPS][count]; \
  type* name = name##_of_all[self.group_number]
#define LEAVE co_return
#define FENCE(scope) (void)0
#define YIELD co_await std::suspend_always()
#define BARRIER (self.is_at_barrier = true, YIELD)
#define WAVE_BARRIER BARRIER
#define CONVERGE
#define HIDE(variable)
#define SLEEP
#define ACROSS_LANES(result, value, answer) self.offer = value; BARRIER; result = answer; BARRIER
#define COUNT_IN_WAVE(result, condition) ACROSS_LANES(result, bool(condition), self.count_offers(LANES))
#define FIRST_IN_WAVE(result, value) ACROSS_LANES(result, value, self.offer_of(self.number / LANES * LANES))
#define FROM_PARTNER(result, value, bits) ACROSS_LANES(result, value, self.offer_of(self.number ^ (bits)))
#endif

template <int count> struct Words {
  u32 word[count];
};

template <class T> INLINE T least(T a, T b) { return a < b ? a : b; }
template <class T> INLINE T greatest(T a, T b) { return a > b ? a : b; }

template <class T> INLINE T bits(T value) { return value; }
INLINE u32 bits(float value) { return __builtin_bit_cast(u32, value); }
INLINE u64 bits(double value) { return __builtin_bit_cast(u64, value); }

// One word that depends on all of a value.
template <class T> INLINE u32 digest(T value) {
  if constexpr (sizeof(T) == 8) return u32(bits(value)) + u32(bits(value) >> 32) * 3;
  else return bits(value);
}
template <int count> INLINE u32 digest(Words<count> value) {
  u32 sum = 0;
  for (int at = 0; at < count; at++) sum += value.word[at] << at;
  return sum;
}

// Stores a value all of which depends on one word.
template <class T> INLINE void put(T& cell, u32 word) { cell = T(u64(word + 7) << 32 | word); }
template <int count> INLINE void put(Words<count>& cell, u32 word) {
  for (int at = 0; at < count; at++) cell.word[at] = word + at;
}

template <class T> INLINE T compare_and_swap(T* cell, T expected, T desired) {
  auto old = bits(expected);
  __hip_atomic_compare_exchange_strong((decltype(old)*)cell, &old, bits(desired), __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       agent);
  return __builtin_bit_cast(T, old);
}
