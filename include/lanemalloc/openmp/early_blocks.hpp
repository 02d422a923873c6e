// A bump allocator for the constructors of device variables, which OpenMP runs before the host can
// bind a heap. Freeing its blocks does nothing.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/native.hpp>

namespace lanemalloc::detail {

// It must start out as zeros.
class early_blocks {
 public:
  [[nodiscard]] LANEMALLOC_INLINE void* allocate(usize alignment, usize bytes) {
    if (!is_power_of_two(alignment) || max_of(alignment, bytes) > capacity) return nullptr;
    // The step before a block holds its size.
    const u64 step = max_of(u64{alignment}, least_alignment);
    const u64 span = step + round_up(max_of(u64{bytes}, u64{1}), least_alignment);
    // Relaxed: each caller gets memory that nobody else has touched.
    const u64 start = native_platform::fetch_add(&used_, span, order::relaxed);
    if (start + span > capacity) return nullptr;
    const u64 first = reinterpret_cast<u64>(bytes_) + start;
    auto* const block = reinterpret_cast<usize*>(round_up(first + 1, step));
    block[-1] = bytes;
    return block;
  }

  [[nodiscard]] LANEMALLOC_INLINE bool covers(const void* address) const {
    return reinterpret_cast<u64>(address) - reinterpret_cast<u64>(bytes_) < capacity;
  }

  [[nodiscard]] LANEMALLOC_INLINE static usize size_of(const void* block) {
    return static_cast<const usize*>(block)[-1];
  }

 private:
  static constexpr u64 capacity = u64{1} << 20;
  static constexpr u64 least_alignment = 16;

  u64 used_;
  alignas(least_alignment) unsigned char bytes_[capacity];
};

}  // namespace lanemalloc::detail
