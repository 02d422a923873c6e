// One lane's result from slab_dispenser::reserve(): its round, and its share of the active slab.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/slabs/active_slab.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

template <class Lanes>
struct reservation {
  heap_map map;
  wave<Lanes> lanes;
  typename Lanes::mask lane_group;  // the lanes of `lanes` that asked their round's slot as one
  cursor_id cursor;
  u32 round;
  bool opens;           // the lane has the round's first ticket
  active_slab found{};  // the slot's value just before the lane group asked
  u32 clashes = 0;      // bits that the lane tried to set, and that were set already

  [[nodiscard]] LANEMALLOC_INLINE size_class block_class() const { return cursor.block_class(); }

  [[nodiscard]] LANEMALLOC_INLINE u32 group_size() const {
    return wave<Lanes>::is_solo ? 1 : count_bits(lane_group);
  }
  // The first lane of a lane group makes the atomic operations for all of it.
  [[nodiscard]] LANEMALLOC_INLINE bool leads() const {
    return wave<Lanes>::is_first_in(lane_group);
  }

  // Broadcasts the leader's `found`. The sync extends the leader's acquire to the other lanes.
  LANEMALLOC_INLINE void share() {
    lanes.sync();
    found = active_slab(lanes.shuffle(found.word(), lowest_bit(lane_group)));
  }

  // Which of the active slab's reserved blocks is this lane's. A lane group's are consecutive.
  [[nodiscard]] LANEMALLOC_INLINE u32 rank() const {
    return found.asked() + wave<Lanes>::rank_in(lane_group);
  }
  [[nodiscard]] LANEMALLOC_INLINE bool has_block() const { return rank() < found.reserved(); }
  [[nodiscard]] LANEMALLOC_INLINE bool is_in_new_slab() const {
    return all_of(has_block(), block_class().fills_slab(found.reserved()));
  }

  // The lane's block. Valid only if is_in_new_slab().
  [[nodiscard]] LANEMALLOC_INLINE void* block() const {
    const u32 within = rank() * block_class().bytes();
    return map.page(found.slab()) + within;
  }
};

}  // namespace lanemalloc::detail
