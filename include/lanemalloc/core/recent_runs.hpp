// Where slabs of each length have lately given their pages back.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/layout.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// A stack of hints, which orders nothing and owns nothing. It wraps around in both directions, so
// a hint may be lost, or be given after its pages were taken again.
template <class Platform>
class recent_runs {
 public:
  // For runs of `count` pages, up to `max_slab_pages`.
  LANEMALLOC_INLINE recent_runs(heap_map map, u32 count)
      : stack_(&map.header()->recent[count - 1]) {}

  // A push is in two steps, so that the caller can do other work while the first is in flight.
  [[nodiscard]] LANEMALLOC_INLINE u32 make_room() const { return move(1); }
  LANEMALLOC_INLINE void put(u32 room, u32 first) const {
    Platform::store(entry(room), ~first, order::relaxed);
  }

  // A first page, or `no_page`.
  [[nodiscard]] LANEMALLOC_INLINE u32 pop() const {
    return ~Platform::exchange(entry(move(~0U) - 1), 0U, order::relaxed);
  }

 private:
  [[nodiscard]] LANEMALLOC_INLINE u32 move(u32 step) const {
    return Platform::fetch_add(&stack_->depth, step, order::relaxed);
  }
  [[nodiscard]] LANEMALLOC_INLINE u32* entry(u32 depth) const {
    return &stack_->first_complements[depth % run_stack::size];
  }

  run_stack* stack_;
};

}  // namespace lanemalloc::detail
