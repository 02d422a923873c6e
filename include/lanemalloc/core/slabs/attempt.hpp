// How one attempt at a block of a slab ended.
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// 64 bits wide, because padding would be returned in a register for each byte.
enum class attempt_end : u64 {  // NOLINT(performance-enum-size)
  open,                         // a lane with no block should try again at once
  shortage,                     // there was no slab for the lane
  crowded,                      // more pages were wanted than exist, so none was looked for
};

struct attempt {
  void* block = nullptr;
  attempt_end end = attempt_end::open;

  [[nodiscard]] LANEMALLOC_INLINE bool is_shortage() const {
    return end == attempt_end::shortage || end == attempt_end::crowded;
  }
};

}  // namespace lanemalloc::detail
