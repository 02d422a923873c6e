// How many local cursors a small heap can afford.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/cursor_id.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/pages/page_counts.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// One live block keeps a local cursor's page from every other size. So only the first to ask are
// admitted, up to an eighth of the limit, and the lanes of the rest go on to the shared cursors.
// It orders nothing: openers that race may admit a few more.
template <class Platform>
class local_quota {
 public:
  // A ceiling of zero is not known yet, and then there is no page to take.
  LANEMALLOC_INLINE static bool admits_all(u32 ceiling) {
    return ceiling - 1 >= share * size_class::tiny_count * cursor_id::numbers;
  }

  [[nodiscard]] LANEMALLOC_INLINE static bool admits(heap_map map, cursor_id id) {
    const u32 ceiling = page_counts<Platform>(map).ceiling();
    if (!id.is_local() || admits_all(ceiling)) return true;
    u32* const is_admitted = &map.cursor_at(id.place())->is_admitted;
    u32* const count = &map.header()->admitted_cursors;
    if (Platform::load(is_admitted, order::relaxed) != 0) return true;
    if (Platform::load(count, order::relaxed) >= ceiling / share) return false;
    if (Platform::exchange(is_admitted, 1U, order::relaxed) == 0) {
      Platform::fetch_add(count, 1U, order::relaxed);
    }
    return true;
  }

 private:
  static constexpr u32 share = 8;
};

}  // namespace lanemalloc::detail
