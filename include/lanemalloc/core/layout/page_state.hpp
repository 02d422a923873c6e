// The word that says what a page is used for.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>

namespace lanemalloc::detail {

// Every page of a live slab has a state. In a run, only the first page has one.
enum class page_kind : unsigned char {
  unused = 0,
  slab = 1,       // first page of a slab: its class, and how many blocks are live or reserved
  slab_tail = 2,  // a later page of a slab: its class, and its distance from the first
  run = 3,        // first page of a block of whole pages: its length
  // Left in the first page by a freed slab or run, so that a double free can be reported with its
  // size. It survives if the page is reused in the middle of a run.
  freed_slab = slab + 4,
  freed_run = run + 4,
};

// A slab's word also stores its class's block size and capacity, so that free need not derive them:
//
//     | cursor: 6 | kind: 3 | class: 7 | block bytes / 16: 16 | capacity: 16 | taken: 16 |
class page_state {
 public:
  page_state() = default;
  LANEMALLOC_INLINE constexpr explicit page_state(u64 word) : word_(word) {}

  LANEMALLOC_INLINE static page_state full_slab(size_class of, u32 cursor) {
    const u32 shape = (cursor << 26) | (of.index() << 16) | (of.bytes() / min_alignment);
    return {page_kind::slab, (u64{shape} << 32) | (of.capacity() << 16) | of.capacity()};
  }
  LANEMALLOC_INLINE static constexpr page_state run(u32 pages) { return {page_kind::run, pages}; }

  [[nodiscard]] LANEMALLOC_INLINE constexpr u64 word() const { return word_; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr page_kind kind() const {
    return static_cast<page_kind>((high() >> 23) % 8);
  }
  // Which of its class's cursors made the slab.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 cursor() const { return high() >> 26; }

  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_in_slab() const {
    return kind() == page_kind::slab || kind() == page_kind::slab_tail;
  }

  [[nodiscard]] LANEMALLOC_INLINE constexpr size_class block_class() const {
    return size_class((high() >> 16) & 0x7f);
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 block_bytes() const {
    return (high() & 0xffff) * min_alignment;
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 capacity() const { return low() >> 16; }
  // Live plus reserved blocks. In the lowest bits, so that one addition to the word changes it.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 taken() const { return low() & 0xffff; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_full() const { return taken() == capacity(); }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_half_free() const {
    return 2 * taken() <= capacity();
  }
  // Whether returning `count` blocks makes the slab no longer full, newly half-free, or empty. The
  // distance to a threshold above taken() wraps around to a huge value, and so is ignored.
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool crosses_threshold(u32 count) const {
    const u32 to_half_free = taken() - (capacity() / 2) - 1;
    return min_of(min_of(taken() - capacity(), to_half_free), taken() - 1) < count;
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr page_state less(u32 count) const {
    return page_state((u64{high()} << 32) | (low() - count));
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_slab_of(size_class of) const {
    return kind() == page_kind::slab && block_class().index() == of.index();
  }

  // Given a slab's first state, the state of the page `distance` pages into the slab.
  [[nodiscard]] LANEMALLOC_INLINE constexpr page_state tail(u32 distance) const {
    const u64 shape = (u64{high() % (1U << 23)} << 32) | (capacity() << 16);
    return {page_kind::slab_tail, shape | distance};
  }
  // The state that this slab or run leaves behind when it is freed.
  [[nodiscard]] LANEMALLOC_INLINE constexpr page_state freed() const {
    return page_state(word_ | (u64{4} << 55));
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_or_was(page_kind live) const {
    return (high() >> 23) % 4 == static_cast<u32>(live);
  }
  // The length of the slab or run that begins or began here; otherwise zero.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 pages() const {
    if (is_or_was(page_kind::slab)) return block_class().slab_pages();
    return is_or_was(page_kind::run) ? run_pages() : 0;
  }

  // In pages, from the first page of the slab.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 distance() const {
    return kind() == page_kind::slab_tail ? taken() : 0;
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 run_pages() const { return low(); }

 private:
  LANEMALLOC_INLINE constexpr page_state(page_kind kind, u64 fields)
      : word_((static_cast<u64>(kind) << 55) | fields) {}

  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 low() const { return static_cast<u32>(word_); }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 high() const {
    return static_cast<u32>(word_ >> 32);
  }

  u64 word_ = 0;
};

}  // namespace lanemalloc::detail
