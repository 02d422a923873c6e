// The word that says what a page is used for.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>

namespace lanemalloc::detail {

// Each page of a slab has a state for as long as the slab lives. Of a run, only the first has.
enum class page_kind : unsigned char {
  unused = 0,
  slab = 1,       // first page of a slab: its class, and how many blocks are live or promised
  slab_tail = 2,  // a later page of a slab: the same, with the distance back for the count
  run = 3,        // first page of a block of whole pages: its length
  // What a slab or run leaves in its first page, for the report of a double free. It outlives its
  // page's reuse inside a run.
  freed_slab = slab + 4,
  freed_run = run + 4,
};

// A slab's word repeats what its class implies, which spares every free the arithmetic:
//
//     | locality: 5 | kind: 3 | class: 8 | block bytes / 16: 16 | capacity: 16 | taken: 16 |
class page_state {
 public:
  page_state() = default;
  LANEMALLOC_INLINE constexpr explicit page_state(u64 word) : word_(word) {}

  LANEMALLOC_INLINE static page_state full_slab(size_class of, u32 locality) {
    const u32 shape = (locality << 27) | (of.index() << 16) | (of.bytes() / min_alignment);
    return {page_kind::slab, (u64{shape} << 32) | (of.capacity() << 16) | of.capacity()};
  }
  LANEMALLOC_INLINE static constexpr page_state run(u32 pages) { return {page_kind::run, pages}; }

  [[nodiscard]] LANEMALLOC_INLINE constexpr u64 word() const { return word_; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr page_kind kind() const {
    return static_cast<page_kind>((high() >> 24) % 8);
  }
  // The low bits of that of the lane that made the slab.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 locality() const { return high() >> 27; }

  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_in_slab() const {
    return kind() == page_kind::slab || kind() == page_kind::slab_tail;
  }

  [[nodiscard]] LANEMALLOC_INLINE constexpr size_class block_class() const {
    return size_class((high() >> 16) & 0xff);
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 block_bytes() const {
    return (high() & 0xffff) * min_alignment;
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 capacity() const { return low() >> 16; }
  // In the lowest bits, so that adding to the word takes blocks and subtracting gives them back.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 taken() const { return low() & 0xffff; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_full() const { return taken() == capacity(); }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_half_free() const {
    return 2 * taken() <= capacity();
  }
  // Whether giving back `count` ends the slab's being full, or makes it roomy or empty. A
  // difference from a mark above the count wraps around.
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool passes_a_mark(u32 count) const {
    const u32 to_half_free = taken() - (capacity() / 2) - 1;
    return min_of(min_of(taken() - capacity(), to_half_free), taken() - 1) < count;
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr page_state less(u32 count) const {
    return page_state((u64{high()} << 32) | (low() - count));
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_slab_of(size_class of) const {
    return kind() == page_kind::slab && block_class().index() == of.index();
  }

  // For the state of a slab: that of the page `distance` above its first.
  [[nodiscard]] LANEMALLOC_INLINE constexpr page_state tail(u32 distance) const {
    const u64 shape = (u64{high() % (1U << 24)} << 32) | (capacity() << 16);
    return {page_kind::slab_tail, shape | distance};
  }
  // For the state of a slab or run.
  [[nodiscard]] LANEMALLOC_INLINE constexpr page_state freed() const {
    return page_state(word_ | (u64{4} << 56));
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_or_was(page_kind live) const {
    return (high() >> 24) % 4 == static_cast<u32>(live);
  }
  // Of the slab or run that begins or began here; otherwise zero.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 pages() const {
    if (is_or_was(page_kind::slab)) return block_class().slab_pages();
    return is_or_was(page_kind::run) ? run_pages() : 0;
  }

  // From the first page of the slab.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 distance() const {
    return kind() == page_kind::slab_tail ? taken() : 0;
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 run_pages() const { return low(); }

 private:
  LANEMALLOC_INLINE constexpr page_state(page_kind kind, u64 fields)
      : word_((static_cast<u64>(kind) << 56) | fields) {}

  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 low() const { return static_cast<u32>(word_); }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 high() const {
    return static_cast<u32>(word_ >> 32);
  }

  u64 word_ = 0;
};

}  // namespace lanemalloc::detail
