// The word that says what a page is used for.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>

namespace lanemalloc::detail {

// Only the first page of a slab or a run has a state that can be relied on. The later pages of a
// slab point back to the first; such a word outlives its slab, and then points to a page whose
// extent does not cover it. So a walk over the heap passes over every `slab_tail`.
enum class page_kind : unsigned char {
  unused,
  slab,       // first page of a slab: its class, and how many blocks are live or promised
  slab_tail,  // the distance back to the first page
  run,        // first page of a block of whole pages: its length
};

class page_state {
 public:
  page_state() = default;
  LANEMALLOC_INLINE constexpr explicit page_state(u32 word) : word_(word) {}

  LANEMALLOC_INLINE static constexpr page_state slab(size_class of, u32 taken) {
    return {page_kind::slab, (of.index() << class_shift) | taken};
  }
  LANEMALLOC_INLINE static constexpr page_state slab_tail(u32 distance) {
    return {page_kind::slab_tail, distance};
  }
  LANEMALLOC_INLINE static constexpr page_state run(u32 pages) { return {page_kind::run, pages}; }

  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 word() const { return word_; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr page_kind kind() const {
    return static_cast<page_kind>(word_ >> kind_shift);
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr size_class block_class() const {
    return size_class(payload() >> class_shift);
  }
  // In the lowest bits, so that subtracting from the word gives blocks back.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 taken() const {
    return word_ % (1U << class_shift);
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 distance() const { return payload(); }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 run_pages() const { return payload(); }

  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_slab_of(size_class of) const {
    return word_ >> class_shift == slab(of, 0).word_ >> class_shift;
  }

 private:
  static constexpr u32 kind_shift = 30;
  static constexpr u32 class_shift = 16;

  LANEMALLOC_INLINE constexpr page_state(page_kind kind, u32 payload)
      : word_((static_cast<u32>(kind) << kind_shift) | payload) {}

  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 payload() const {
    return word_ % (1U << kind_shift);
  }

  u32 word_ = 0;
};

}  // namespace lanemalloc::detail
