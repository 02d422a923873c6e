// One lane's request on the slow path, with its count of shortages and refusals, in one word.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/growth_result.hpp>
#include <lanemalloc/core/layout/layout.hpp>

namespace lanemalloc::detail {

class request {
 public:
  // Asks for nothing.
  request() = default;

  LANEMALLOC_INLINE static constexpr request for_block(size_class of) {
    return request(block_flag | (of.index() * 0x101));
  }
  LANEMALLOC_INLINE static constexpr request for_run(u32 pages) {
    return request(run_flag | pages);
  }
  // An empty request if no heap could hold that much.
  LANEMALLOC_INLINE static request for_bytes(u64 bytes) {
    if (bytes <= size_class::max_bytes) {
      const size_class of = size_class::of(max_of(static_cast<u32>(bytes), 1U));
      if (of.has_slabs()) return for_block(of);
    }
    if (bytes > u64{max_pages} * page_bytes) return {};
    return for_run(static_cast<u32>(pages_for(bytes)));
  }

  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_pending() const { return word_ != 0; }

  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_block() const {
    return (word_ & block_flag) != 0;
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_run() const { return (word_ & run_flag) != 0; }

  [[nodiscard]] LANEMALLOC_INLINE constexpr size_class block_class() const {
    return size_class(word_ & 0xff);
  }
  // The class that was first asked for, before any fallback to a larger one.
  [[nodiscard]] LANEMALLOC_INLINE constexpr size_class own_class() const {
    return size_class((word_ >> 8) & 0xff);
  }
  // The run of pages that would serve it.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 pages() const {
    return is_block() ? block_class().slab_pages() : value();
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u64 bytes() const {
    return is_block() ? block_class().bytes() : u64{value()} * page_bytes;
  }

  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 shortages() const {
    return (word_ >> shortages_shift) % 4;
  }

  // After three shortages, grow even if there seems to be room: this lane cannot get at it.
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool insists() const { return shortages() == 3; }

  // Whether to stop asking for growth. That takes two refusals with nothing left to reclaim, since
  // the first growth pass may have begun before this request. Other waves may keep posting slabs to
  // reclaim, so `max_refusals` of any kind suffice too.
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_refused() const {
    return refusals() == max_refusals;
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr request after(growth_result outcome,
                                                          bool has_hope = false) const {
    u32 more = 0;
    if (outcome.refuses(pages())) more = outcome.reclaimed || has_hope ? 1 : (max_refusals + 1) / 2;
    return request(word_ + (min_of(more, max_refusals - refusals()) << refusals_shift) +
                   (insists() ? 0 : 1U << shortages_shift));
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool was_refused() const { return refusals() != 0; }

  // The first fallback for a refused block: a larger class. It starts no further growth pass.
  [[nodiscard]] LANEMALLOC_INLINE constexpr request in_class(size_class larger) const {
    return request((word_ & ~0xffU) | larger.index());
  }
  // The last fallback: a run, if that is shorter than a slab. The heap may still grow by that much.
  [[nodiscard]] LANEMALLOC_INLINE constexpr request as_run() const {
    const auto pages = static_cast<u32>(pages_for(own_class().bytes()));
    return pages < own_class().slab_pages() ? for_run(pages) : request();
  }

 private:
  static constexpr u32 shortages_shift = 24;
  static constexpr u32 refusals_shift = 26;
  static constexpr u32 max_refusals = 15;
  static constexpr u32 block_flag = 1U << 30;
  static constexpr u32 run_flag = 1U << 31;
  static_assert(max_pages < 1U << shortages_shift);

  LANEMALLOC_INLINE constexpr explicit request(u32 word) : word_(word) {}

  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 value() const {
    return word_ % (1U << shortages_shift);
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 refusals() const {
    return (word_ >> refusals_shift) & max_refusals;
  }

  u32 word_ = 0;
};

}  // namespace lanemalloc::detail
