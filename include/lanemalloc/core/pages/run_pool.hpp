// Allocates large blocks, each of which is a run of whole pages.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <lanemalloc/core/pages/page_budget.hpp>
#include <lanemalloc/core/pages/page_counts.hpp>
#include <lanemalloc/core/pages/page_pool.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// Only threads that were given a run's address read its state, so the program's own synchronisation
// orders it. All members are called by one lane on its own.
template <class Platform, class Source>
class run_pool {
 public:
  LANEMALLOC_INLINE explicit run_pool(heap_map map) : map_(map) {}

  // The first page, or `no_page`.
  [[nodiscard]] LANEMALLOC_INLINE u32 take(u32 count, bool was_refused) const {
    const u32 first = pages().take(count, was_refused);
    if (first == no_page) return no_page;
    set_state(first, page_state::run(count));
    page_counts<Platform>::note_run(map_, 0, count);
    return first;
  }

  // False if another free of the same run came first.
  [[nodiscard]] LANEMALLOC_INLINE bool give_back(u32 first, page_state seen) const {
    if (Platform::compare_exchange(&map_.record(first)->state, seen.word(), seen.freed().word(),
                                   order::relaxed) != seen.word()) {
      return false;
    }
    page_counts<Platform>::note_run(map_, seen.run_pages(), 0);
    pages().give_back(first, seen.run_pages());
    page_budget<Platform>(map_).note_freed_run();
    return true;
  }

  // Changes the length in place. Shrinking always succeeds.
  [[nodiscard]] LANEMALLOC_INLINE bool resize(u32 first, u32 count, u32 new_count) const {
    if (new_count > count && !pages().take_at(first + count, new_count - count)) return false;
    set_state(first, page_state::run(new_count));
    page_counts<Platform>::note_run(map_, count, new_count);
    if (new_count < count) pages().give_back(first + new_count, count - new_count);
    return true;
  }

  // Keeps `kept` pages from `skipped` pages in, and frees those around them.
  LANEMALLOC_INLINE void narrow(u32 first, u32 count, u32 skipped, u32 kept) const {
    if (skipped != 0) {
      set_state(first, page_state());
      page_counts<Platform>::note_run(map_, count, count - skipped);
      pages().give_back(first, skipped);
    }
    (void)resize(first + skipped, count - skipped, kept);
  }

 private:
  [[nodiscard]] LANEMALLOC_INLINE page_pool<Platform, Source> pages() const {
    return page_pool<Platform, Source>(map_);
  }
  LANEMALLOC_INLINE void set_state(u32 page, page_state state) const {
    Platform::store(&map_.record(page)->state, state.word(), order::relaxed);
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
