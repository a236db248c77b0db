// CUDA's cooperative groups, for source that `rukh run` builds. HIP's own header has few of them before ROCm 7, and
// never has `reduce`, the scans or `memcpy_async`.
//
// A warp has 32 lanes here, as in CUDA. In a wave of 64, each half is a warp.
#pragma once
#include <hip/hip_runtime.h>
#include <type_traits>

// HIP's header declares the same names, so a library that includes it gets this one.
#define HIP_INCLUDE_HIP_HIP_COOPERATIVE_GROUP_H
#define RUKH_INLINE __device__ inline __attribute__((always_inline))

namespace cooperative_groups {
namespace detail {

constexpr unsigned WARP = 32;

RUKH_INLINE unsigned lane() { return __lane_id() % WARP; }
RUKH_INLINE unsigned first_lane_of_warp() { return __lane_id() & WARP; }
RUKH_INLINE unsigned ballot(bool vote) { return __ballot(vote) >> first_lane_of_warp(); }
RUKH_INLINE unsigned lowest_bits(unsigned count) { return (1ull << count) - 1; }
RUKH_INLINE unsigned rank_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
RUKH_INLINE unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
RUKH_INLINE unsigned rank_in_grid() { return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
RUKH_INLINE unsigned grid_size() { return gridDim.x * gridDim.y * gridDim.z; }

template <class T> RUKH_INLINE T read_lane(const T &value, unsigned lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int &word : words) word = __builtin_amdgcn_ds_bpermute(4 * (first_lane_of_warp() + lane), word);
  T result = value;
  __builtin_memcpy(&result, words, sizeof(T));
  return result;
}

// The lanes of a wave run in step, so only memory and the compiler need ordering.
RUKH_INLINE void sync_lanes() {
  __threadfence_block();
  __builtin_amdgcn_wave_barrier();
}

// The bits of `bits` that `mask` selects, side by side.
RUKH_INLINE unsigned packed(unsigned bits, unsigned mask) {
  unsigned result = 0;
  for (unsigned rank = 0; mask; mask &= mask - 1, rank++) result |= unsigned((bits & mask & -mask) != 0) << rank;
  return result;
}

enum class Scope { lanes, block, grid };

} // namespace detail

// Any group, for functions that are not templates.
class thread_group {
public:
  RUKH_INLINE thread_group(detail::Scope scope, unsigned long long size, unsigned long long rank, unsigned lanes = ~0u)
      : scope_(scope), lanes_(lanes), size_(size), rank_(rank) {}
  RUKH_INLINE unsigned long long size() const { return size_; }
  RUKH_INLINE unsigned long long num_threads() const { return size_; }
  RUKH_INLINE unsigned long long thread_rank() const { return rank_; }
  // Which lanes of this warp belong to it.
  RUKH_INLINE unsigned lanes() const { return lanes_; }
  RUKH_INLINE void sync() const {
    if (scope_ == detail::Scope::lanes) detail::sync_lanes();
    else if (scope_ == detail::Scope::block) __syncthreads();
    else __ockl_grid_sync();
  }

private:
  detail::Scope scope_;
  unsigned lanes_;
  unsigned long long size_;
  unsigned long long rank_;
};

class thread_block : public thread_group {
public:
  RUKH_INLINE thread_block() : thread_group(detail::Scope::block, size(), thread_rank()) {}
  static RUKH_INLINE unsigned size() { return detail::block_size(); }
  static RUKH_INLINE unsigned num_threads() { return size(); }
  static RUKH_INLINE unsigned thread_rank() { return detail::rank_in_block(); }
  static RUKH_INLINE void sync() { __syncthreads(); }
  static RUKH_INLINE dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
  static RUKH_INLINE dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
  static RUKH_INLINE dim3 dim_threads() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
  static RUKH_INLINE dim3 group_dim() { return dim_threads(); }
};

class grid_group : public thread_group {
public:
  RUKH_INLINE grid_group()
      : thread_group(detail::Scope::grid, num_blocks() * detail::block_size(),
                     block_rank() * detail::block_size() + detail::rank_in_block()) {}
  static RUKH_INLINE bool is_valid() { return __ockl_grid_is_valid(); }
  static RUKH_INLINE void sync() { __ockl_grid_sync(); }
  static RUKH_INLINE unsigned long long num_blocks() { return detail::grid_size(); }
  static RUKH_INLINE unsigned long long block_rank() { return detail::rank_in_grid(); }
  static RUKH_INLINE dim3 block_index() { return thread_block::group_index(); }
  static RUKH_INLINE dim3 dim_blocks() { return dim3(gridDim.x, gridDim.y, gridDim.z); }
  static RUKH_INLINE dim3 group_dim() { return dim_blocks(); }
};

namespace detail {

// Some lanes of one warp. `Group` says where a rank's lane is, and how lanes become ranks in a mask.
template <class Group> class warp_group : public thread_group {
public:
  RUKH_INLINE warp_group(unsigned lanes, unsigned size, unsigned rank, unsigned siblings, unsigned place)
      : thread_group(Scope::lanes, size, rank, lanes), siblings_(siblings), place_(place) {}
  RUKH_INLINE unsigned size() const { return thread_group::size(); }
  RUKH_INLINE unsigned num_threads() const { return size(); }
  RUKH_INLINE unsigned thread_rank() const { return thread_group::thread_rank(); }
  RUKH_INLINE unsigned meta_group_size() const { return siblings_; }
  RUKH_INLINE unsigned meta_group_rank() const { return place_; }
  static RUKH_INLINE void sync() { sync_lanes(); }

  template <class T> RUKH_INLINE T shfl(T value, unsigned rank) const {
    return read_lane(value, group().lane_of(rank % size()));
  }
  template <class T> RUKH_INLINE T shfl_down(T value, unsigned by) const { return from(value, thread_rank() + by); }
  template <class T> RUKH_INLINE T shfl_up(T value, unsigned by) const { return from(value, thread_rank() - by); }
  template <class T> RUKH_INLINE T shfl_xor(T value, unsigned bits) const { return from(value, thread_rank() ^ bits); }

  RUKH_INLINE unsigned ballot(int vote) const { return group().ranks_of(detail::ballot(vote)); }
  RUKH_INLINE int any(int vote) const { return (detail::ballot(vote) & lanes()) != 0; }
  RUKH_INLINE int all(int vote) const { return !any(!vote); }
  template <class T> RUKH_INLINE unsigned match_any(T value) const { return group().ranks_of(lanes_with(value)); }
  template <class T> RUKH_INLINE unsigned match_all(T value, int &agree) const {
    agree = lanes_with(value) == lanes();
    return agree ? lowest_bits(size()) : 0;
  }

  // The lanes whose value has the same bits as this one's.
  template <class T> RUKH_INLINE unsigned lanes_with(T value) const {
    unsigned long long bits = 0;
    static_assert(sizeof value <= sizeof bits, "only values of up to 64 bits can be matched");
    __builtin_memcpy(&bits, &value, sizeof value);
    unsigned found = 0;
    for (unsigned rest = lanes(); rest; rest &= rest - 1)
      found |= read_lane(bits, __builtin_ctz(rest)) == bits ? rest & -rest : 0;
    return found;
  }

private:
  RUKH_INLINE const Group &group() const { return static_cast<const Group &>(*this); }
  // A thread whose source is outside the group keeps its own value.
  template <class T> RUKH_INLINE T from(T value, unsigned rank) const {
    return read_lane(value, group().lane_of(rank < size() ? rank : thread_rank()));
  }
  unsigned siblings_;
  unsigned place_;
};

} // namespace detail

class coalesced_group : public detail::warp_group<coalesced_group> {
public:
  RUKH_INLINE explicit coalesced_group(unsigned lanes, unsigned siblings = 1, unsigned place = 0)
      : warp_group(lanes, __popc(lanes), __popc(lanes & detail::lowest_bits(detail::lane())), siblings, place) {}
  RUKH_INLINE unsigned ranks_of(unsigned votes) const { return detail::packed(votes, lanes()); }
  RUKH_INLINE unsigned lane_of(unsigned rank) const {
    unsigned rest = lanes();
    for (; rank > 0; rank--) rest &= rest - 1;
    return __builtin_ctz(rest);
  }
};

// The parent's type only matters to CUDA's compiler, so tiles of any parent convert to each other.
template <unsigned Size, class Parent = void>
class thread_block_tile : public detail::warp_group<thread_block_tile<Size, Parent>> {
  static_assert(Size > 0 && Size <= detail::WARP && (Size & (Size - 1)) == 0, "a tile has 1, 2, 4, 8, 16 or 32 threads");
  static RUKH_INLINE unsigned first_lane() { return detail::lane() / Size * Size; }

public:
  RUKH_INLINE thread_block_tile(unsigned siblings, unsigned place)
      : thread_block_tile::warp_group(detail::lowest_bits(Size) << first_lane(), Size, thread_rank(), siblings, place) {}
  template <class Other>
  RUKH_INLINE thread_block_tile(const thread_block_tile<Size, Other> &other)
      : thread_block_tile(other.meta_group_size(), other.meta_group_rank()) {}
  static constexpr __host__ __device__ unsigned size() { return Size; }
  static constexpr __host__ __device__ unsigned num_threads() { return Size; }
  static RUKH_INLINE unsigned thread_rank() { return detail::lane() % Size; }
  static RUKH_INLINE unsigned ranks_of(unsigned votes) { return votes >> first_lane() & detail::lowest_bits(Size); }
  static RUKH_INLINE unsigned lane_of(unsigned rank) { return first_lane() + rank; }
};

RUKH_INLINE thread_block this_thread_block() { return {}; }
RUKH_INLINE grid_group this_grid() { return {}; }
RUKH_INLINE coalesced_group coalesced_threads() { return coalesced_group(detail::ballot(true)); }

template <unsigned Size, class Parent> RUKH_INLINE thread_block_tile<Size, Parent> tiled_partition(const Parent &parent) {
  return {unsigned((parent.size() + Size - 1) / Size), unsigned(parent.thread_rank() / Size)};
}

RUKH_INLINE thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }

RUKH_INLINE coalesced_group tiled_partition(const thread_group &parent, unsigned size) {
  unsigned own_tile = __popc(parent.lanes() & detail::lowest_bits(detail::lane())) / size;
  unsigned lanes = 0;
  unsigned rank = 0;
  for (unsigned rest = parent.lanes() & detail::ballot(true); rest; rest &= rest - 1, rank++)
    lanes |= rank / size == own_tile ? rest & -rest : 0;
  return coalesced_group(lanes, (parent.size() + size - 1) / size, parent.thread_rank() / size);
}

template <class Group, class Label> RUKH_INLINE coalesced_group labeled_partition(const Group &group, Label label) {
  return coalesced_group(group.lanes_with(label));
}

template <class Group> RUKH_INLINE coalesced_group binary_partition(const Group &group, bool side) {
  unsigned votes = detail::ballot(side);
  return coalesced_group(group.lanes() & (side ? votes : ~votes), 2, side);
}

template <class Group> RUKH_INLINE void sync(const Group &group) { group.sync(); }
template <class Group> RUKH_INLINE auto thread_rank(const Group &group) { return group.thread_rank(); }
template <class Group> RUKH_INLINE auto group_size(const Group &group) { return group.size(); }

template <class Group, class Function, class... Arguments>
RUKH_INLINE void invoke_one(const Group &group, Function &&function, Arguments &&...arguments) {
  if (group.thread_rank() == 0) function(static_cast<Arguments &&>(arguments)...);
}

template <class Group, class Function, class... Arguments>
RUKH_INLINE auto invoke_one_broadcast(const Group &group, Function &&function, Arguments &&...arguments) {
  std::decay_t<decltype(function(static_cast<Arguments &&>(arguments)...))> result{};
  if (group.thread_rank() == 0) result = function(static_cast<Arguments &&>(arguments)...);
  return group.shfl(result, 0);
}

// cooperative_groups/reduce.h and cooperative_groups/scan.h

#define RUKH_OPERATION(name, result) \
  template <class T> struct name { \
    RUKH_INLINE T operator()(T left, T right) const { return result; } \
  };
RUKH_OPERATION(plus, left + right)
RUKH_OPERATION(less, right < left ? right : left)
RUKH_OPERATION(greater, left < right ? right : left)
RUKH_OPERATION(bit_and, left & right)
RUKH_OPERATION(bit_or, left | right)
RUKH_OPERATION(bit_xor, left ^ right)
#undef RUKH_OPERATION

template <class Group, class T, class Operation = plus<T>>
RUKH_INLINE T inclusive_scan(const Group &group, T value, Operation operation = {}) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    T earlier = group.shfl_up(value, distance);
    if (group.thread_rank() >= distance) value = operation(earlier, value);
  }
  return value;
}

template <class Group, class T, class Operation = plus<T>>
RUKH_INLINE T exclusive_scan(const Group &group, T value, Operation operation = {}) {
  T earlier = group.shfl_up(inclusive_scan(group, value, operation), 1);
  return group.thread_rank() == 0 ? T{} : earlier;
}

template <class Group, class T, class Operation> RUKH_INLINE T reduce(const Group &group, T value, Operation operation) {
  return group.shfl(inclusive_scan(group, value, operation), group.size() - 1);
}

// cooperative_groups/memcpy_async.h. The copy is done at once, and waiting for it is a barrier.

template <class Group, class T> RUKH_INLINE void memcpy_async(const Group &group, T *to, const T *from, size_t bytes) {
  using Unit = std::conditional_t<std::is_void<T>::value, char, T>;
  size_t whole = bytes / sizeof(Unit);
  for (size_t at = group.thread_rank(); at < whole; at += group.size()) ((Unit *)to)[at] = ((const Unit *)from)[at];
  for (size_t at = whole * sizeof(Unit) + group.thread_rank(); at < bytes; at += group.size())
    ((char *)to)[at] = ((const char *)from)[at];
}

template <class Group, class T>
RUKH_INLINE void memcpy_async(const Group &group, T *to, size_t room, const T *from, size_t count) {
  memcpy_async(group, to, from, (room < count ? room : count) * sizeof(T));
}

template <class Group> RUKH_INLINE void wait(const Group &group) { group.sync(); }
template <unsigned Stage, class Group> RUKH_INLINE void wait_prior(const Group &group) { group.sync(); }

} // namespace cooperative_groups

#undef RUKH_INLINE
