// Which lanes share the dealer's cursors (core/slabs/slab_dispenser.hpp).
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// A small grid cannot crowd one cursor, and each further one is more slabs for it to open.
template <class Platform>
LANEMALLOC_INLINE u32 own_locality() {
  return Platform::is_grid_small() ? 0 : Platform::locality();
}

}  // namespace lanemalloc::detail
