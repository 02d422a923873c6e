// Finishes one attempt at a small block: turns a reservation into a set bit and an address.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/slabs/block_bitmap.hpp>
#include <lanemalloc/core/slabs/reservation.hpp>
#include <lanemalloc/core/slabs/slab_pool.hpp>

namespace lanemalloc::detail {

// 64 bits wide, because padding would be returned in a register for each byte.
enum class attempt_end : u64 {  // NOLINT(performance-enum-size)
  open,                         // a lane with no block should try again at once
  shortage,                     // there was no slab for the lane
  crowded,                      // more pages were wanted than exist, so none was looked for
  all_served,                   // every lane of the wave has its block
};

struct attempt {
  void* block = nullptr;
  attempt_end end = attempt_end::open;

  [[nodiscard]] LANEMALLOC_INLINE bool is_shortage() const {
    return end == attempt_end::shortage || end == attempt_end::crowded;
  }
};

// Whether every lane got its block of a new slab at the first try.
template <class Lanes>
LANEMALLOC_INLINE bool is_served(const reservation<Lanes>& held, u32 clashes) {
  // Passes on what the lanes that set the bits have acquired.
  held.lanes.sync();
  return !held.lanes.any(any_of(clashes != 0, !held.is_in_new_slab()));
}

// For a wave that claim_new() did not serve: a slab was not posted yet, or is partly used.
template <class Dispenser, class Lanes>
LANEMALLOC_INLINE attempt complete_slowly(reservation<Lanes> held, u32 clashes) {
  const block_bitmap<Lanes> bitmap(held.map);
  const bool has_tried = held.is_in_new_slab();
  Dispenser::await_slabs(held);
  if (!has_tried) clashes = bitmap.claim_new(held);
  if (is_served(held, clashes)) return {held.block(held.block_class()), attempt_end::all_served};

  attempt_end end = attempt_end::open;
  if (Dispenser::is_starved(held)) {
    const bool has_looked = held.found.slab() != reserved_blocks::not_sought;
    end = has_looked ? attempt_end::shortage : attempt_end::crowded;
  }
  return {bitmap.claim_rest(held, clashes), end};
}

// Turns a reservation from slab_dispenser::reserve() into a block, if it can.
template <class Dispenser, class Lanes>
LANEMALLOC_INLINE attempt complete(const reservation<Lanes>& held) {
  const u32 clashes = block_bitmap<Lanes>(held.map).claim_new(held);
  if (is_served(held, clashes)) return {held.block(held.block_class()), attempt_end::all_served};
  return complete_slowly<Dispenser>(held, clashes);
}

}  // namespace lanemalloc::detail
