// Chooses which of a class's shared cursors a lane uses (core/slabs/slab_dispenser.hpp).
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// A small grid uses one cursor: it cannot overload it, and each further one needs its own slabs.
template <class Platform>
LANEMALLOC_INLINE u32 own_locality() {
  return Platform::is_grid_small() ? 0 : Platform::locality();
}

}  // namespace lanemalloc::detail
