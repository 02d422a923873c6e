// malloc's slow path: runs, checked and tracked heaps, and retries after the fast path has failed.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/deallocator.hpp>
#include <lanemalloc/core/debug/failure_log.hpp>
#include <lanemalloc/core/debug/guard.hpp>
#include <lanemalloc/core/debug/site_recorder.hpp>
#include <lanemalloc/core/debug/trailer.hpp>
#include <lanemalloc/core/heap_growth.hpp>
#include <lanemalloc/core/layout/cursor_id.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/pages/page_counts.hpp>
#include <lanemalloc/core/pages/run_pool.hpp>
#include <lanemalloc/core/request.hpp>
#include <lanemalloc/core/slabs/attempt.hpp>
#include <lanemalloc/core/slabs/idle_reclaim.hpp>
#include <lanemalloc/core/slabs/locality.hpp>
#include <lanemalloc/core/slabs/slab_dispenser.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// One lane's state. The wave loops until each lane has a block or has been refused for good.
template <class Platform, class Source, u32 RingSlots>
class slow_path {
 public:
  // `block` and `is_short` are the result of the first try, if there was one.
  LANEMALLOC_OUTLINE static void* run(heap_handle heap, wave<Platform> lanes, u64 bytes,
                                      void* block, bool is_short, bool is_optional, u64 caller) {
    slow_path own(heap, lanes, bytes, block, is_short);
    force_to_stack(own, is_optional, caller);
    for (;;) {
      own.retry();
      if (!own.lanes_.any(own.block_ == nullptr) && own.heap_.is_plain()) return own.block_;
      if (own.lanes_.any(own.is_short_)) {
        own.handle_shortage();
      } else if (!own.drain()) {
        break;
      }
    }
    own.finish(is_optional, caller);
    return own.block_;
  }

 private:
  using dispenser_type = slab_dispenser<Platform, Source, RingSlots>;
  using growth_type = heap_growth<Platform, Source, idle_reclaim<Platform, Source, RingSlots>>;

  // Growth is sized for the sum of waiting requests, but must not fill the card for one that cannot
  // be met. So a request above this is left out of the sum, and gets its own growth pass.
  static constexpr u64 largest_pooled_bytes = u64{64} << 20;
  // Other waves may keep filling the quarantine, and taking what is drained from it.
  static constexpr u32 most_drains = 4;

  LANEMALLOC_INLINE slow_path(heap_handle heap, wave<Platform> lanes, u64 bytes, void* block,
                              bool is_short)
      : heap_(heap),
        lanes_(lanes),
        bytes_(max_of(bytes, u64{1})),
        block_(block),
        asked_(first_request()),
        is_short_(is_short) {}

  [[nodiscard]] LANEMALLOC_INLINE request first_request() const {
    const u64 padded = max_of(bytes_, bytes_ + (heap_.is_checked() ? guard_bytes : 0));
    return block_ == nullptr ? request::for_bytes(padded) : request();
  }

  // Retries until some lane meets a shortage, or no lane has a request left.
  LANEMALLOC_INLINE void retry() {
    while (!lanes_.any(is_short_) && lanes_.any(asked_.is_pending())) {
      const wave<Platform> reserving = lanes_.where(asked_.is_block());
      if (asked_.is_block()) {
        // After a shortage all use cursor 0, so none fails while another cursor has blocks left.
        const u32 locality = asked_.shortages() == 0 ? own_locality<Platform>() : 0;
        auto held = dispenser_type::reserve(heap_.map(), reserving,
                                            cursor_id::shared(asked_.block_class(), locality));
        force_to_stack(held);
        const attempt latest =
            dispenser_type::template complete<false>(held, false, asked_.was_refused());
        // A refused request may get NULL at its next shortage, so it must really have searched.
        const bool is_doubtful = latest.end == attempt_end::crowded && asked_.was_refused();
        note(latest.block, latest.is_shortage() && !is_doubtful);
      } else if (asked_.is_run()) {
        const u32 first =
            run_pool<Platform, Source>(heap_.map()).take(asked_.pages(), asked_.was_refused());
        note(first == no_page ? nullptr : heap_.map().page(first), first == no_page);
      }
    }
  }

  LANEMALLOC_INLINE void note(void* block, bool is_short) {
    block_ = block;
    is_short_ = is_short;
    if (block != nullptr) asked_ = request();
  }

  // Falls back for lanes that are refused for good, and takes the others through a growth pass.
  LANEMALLOC_INLINE void handle_shortage() {
    if (is_short_ && asked_.is_refused()) {
      asked_ = last_resort(heap_.map(), asked_);
      is_short_ = false;
    }
    const bool is_pooled = is_short_ && pools_demand();
    const wave<Platform> lanes = lanes_;
    const request asked = asked_;
    const bool waits = is_short_;
    if (!lanes.any(waits)) return;

    const u32 pages =
        lanes.fold(waits ? asked.pages() : max_pages, [](u32 a, u32 b) { return min_of(a, b); });
    const u32 units = lanes.fold(is_pooled ? static_cast<u32>(asked.bytes() / min_alignment) : 0,
                                 [](u32 a, u32 b) { return a + b; });
    const bool insist = lanes.any(waits && asked.insists());
    const growth_result outcome =
        growth_type(heap_.map()).obtain(lanes, pages, u64{units} * min_alignment, insist);
    if (is_short_) asked_ = asked_.after(outcome, may_be_remapped(outcome));
    is_short_ = false;
  }

  // Whether this request adds to the sum that growth is sized for. A slow growth of a churning heap
  // leaves a queue of requests that would never have been live together. So one that has waited
  // while much was freed is left out: frees will serve it, or else a usual step of growth.
  [[nodiscard]] LANEMALLOC_INLINE bool pools_demand() {
    const page_counts<Platform> counts(heap_.map());
    if (asked_.shortages() == 0) freed_at_shortage_ = counts.freed();
    return asked_.bytes() <= largest_pooled_bytes && !counts.has_turned_over(freed_at_shortage_);
  }

  // Only a pass that was made for a run has tried to move free memory to it.
  [[nodiscard]] LANEMALLOC_INLINE bool may_be_remapped(growth_result outcome) const {
    const u32 pages = asked_.pages();
    return all_of(is_long_run(pages), pages != outcome.own_run,
                  pages <= page_counts<Platform>(heap_.map()).free());
  }

  // With no slab of its own class to be had, a request takes a block of a larger class that is as
  // well aligned, or else a run that is shorter than a slab.
  LANEMALLOC_OUTLINE static request last_resort(heap_map map, request refused) {
    if (!refused.is_block()) return {};
    const u32 bytes = refused.own_class().bytes();
    const u32 alignment = bytes & (0U - bytes);
    LANEMALLOC_NO_UNROLL
    for (u32 index = refused.block_class().index() + 1; index < size_class::count; ++index) {
      const size_class larger(index);
      if ((larger.bytes() & (alignment - 1)) == 0 &&
          dispenser_type::may_have_free_block(map, larger)) {
        return refused.in_class(larger);
      }
    }
    return refused.as_run();
  }

  // Empties a checked heap's quarantine before returning NULL. Returns whether to start again.
  LANEMALLOC_INLINE bool drain() {
    const bool has_failed = lanes_.any(block_ == nullptr);
    if (!has_failed || !heap_.is_checked() || drains_ == most_drains) return false;
    const bool found =
        deallocator<Platform, Source, RingSlots>::drain_quarantine(heap_.map(), lanes_);
    asked_ = first_request();
    // Always retry once: other waves may have just drained it.
    return drains_++ == 0 || found;
  }

  LANEMALLOC_INLINE void finish(const bool& is_optional, const u64& caller) const {
    if (block_ != nullptr && heap_.is_checked()) {
      guard<Platform, Source>::write_trailer(heap_.map(), block_, bytes_);
    }
    if (heap_.is_tracked() && (block_ != nullptr || !is_optional)) {
      site_recorder<Platform>::note_malloc(heap_.map(), block_, bytes_, caller);
    }
    const bool has_failed = block_ == nullptr && !is_optional;
    failure_log<Platform, Source>(heap_.map()).note(lanes_, has_failed ? bytes_ : 0);
  }

  heap_handle heap_;
  wave<Platform> lanes_;
  u64 bytes_;
  void* block_;
  request asked_;
  u32 drains_ = 0;
  u32 freed_at_shortage_ = 0;  // page_counts::freed(), at the request's first shortage
  bool is_short_;
};

}  // namespace lanemalloc::detail
