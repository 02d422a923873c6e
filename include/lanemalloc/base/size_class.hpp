// The sizes that blocks come in, and the slab that each size is cut from.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/division.hpp>

namespace lanemalloc::detail {

constexpr u32 min_alignment = 16;
constexpr u32 page_bytes = 64 * 1024;
constexpr u32 max_slab_pages = 15;
constexpr u32 max_blocks_per_slab = page_bytes / min_alignment;

// Needs a `bytes` that is at least a page short of overflowing.
LANEMALLOC_INLINE constexpr u64 pages_for(u64 bytes) {
  return (bytes + page_bytes - 1) / page_bytes;
}

// Classes go up in steps of 16 B to 512 B, then in eight steps to each doubling. A size that is a
// multiple of a power of two has a class that is one too, which is what aligns aligned_alloc.
class size_class {
 public:
  static constexpr u32 count = 112;
  static constexpr u32 tiny_count = 32;  // up to 512 B
  static constexpr u32 max_bytes = 512 * 1024;

  LANEMALLOC_INLINE constexpr explicit size_class(u32 index) : index_(index) {}

  // The smallest class that holds `bytes`. Needs 1 <= bytes <= max_bytes.
  LANEMALLOC_INLINE static size_class of(u32 bytes) {
    const u32 last = bytes - 1;
    const u32 step_bits = highest_bit(last | 512) - 3;
    const u32 geometric = (8 * (step_bits - 3)) + (last >> step_bits);
    return size_class(last < tiny_count * min_alignment ? last / min_alignment : geometric);
  }

  // of() for at most 512 B, or none. A compiler can tell that the result is_tiny().
  LANEMALLOC_INLINE static constexpr size_class of_tiny(u32 bytes) {
    return size_class((max_of(bytes, 1U) - 1) / min_alignment % tiny_count);
  }

  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 index() const { return index_; }

  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 bytes() const {
    const u32 linear = (index_ + 1) * min_alignment;
    const u32 geometric = (9 + (index_ % 8)) << (2 + (index_ / 8));
    return index_ < tiny_count ? linear : geometric;
  }

  // A size that is a whole number of pages is served as a run of pages, and has no slabs.
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool has_slabs() const {
    return bytes() % page_bytes != 0;
  }

  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_tiny() const { return index_ < tiny_count; }
  // Up to 8 KiB. These are the sizes of which every lane of a full grid can hold a block.
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_small() const { return index_ < small_count; }

  // Chosen so that under 4% of a slab is left over, and nothing at all above 8 KiB. The hex digits
  // are the page counts for the eight steps of a doubling, from the right.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 slab_pages() const {
    u32 by_step = 0x11111111U;
    if (index_ >= one_page_count) by_step = 0x23223223U;
    if (index_ >= small_count) by_step = 0x4f7d3b59U;
    return (by_step >> (index_ % 8 * 4)) % 16;
  }

  // Blocks in a slab: at least two.
  [[nodiscard]] LANEMALLOC_INLINE u32 capacity() const {
    return small_quotient(slab_pages() * page_bytes, bytes());
  }

  // Whether `blocks` is all of capacity(), without dividing.
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool fills_slab(u32 blocks) const {
    return (blocks + 1) * bytes() > slab_pages() * page_bytes;
  }

 private:
  static constexpr u32 one_page_count = 48;  // up to 2 KiB
  static constexpr u32 small_count = 64;     // up to 8 KiB

  u32 index_;
};

}  // namespace lanemalloc::detail
