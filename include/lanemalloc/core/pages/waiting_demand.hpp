// The sum of the requests that wait for one growth pass, so that one growth can serve them all.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/layout/growth_result.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// Passes take turns at two sums, so a wave that is slow to leave one pass does not count in the
// next. A sum is an estimate, and orders nothing. All members are called by one lane on its own.
template <class Platform>
class waiting_demand {
 public:
  LANEMALLOC_INLINE waiting_demand(heap_map map, growth_state pass)
      : bytes_(&map.header()->waiting_bytes[pass.passes() % 2]) {}

  // For the holder of the lock in the pass before.
  LANEMALLOC_INLINE void clear() const { Platform::store(bytes_, u64{0}, order::relaxed); }

  LANEMALLOC_INLINE void add(u64 bytes) const {
    Platform::fetch_add(bytes_, bytes, order::relaxed);
  }

  // In pages. It waits a little while the sum rises.
  [[nodiscard]] LANEMALLOC_INLINE u32 gather() const {
    u64 bytes = Platform::load(bytes_, order::relaxed);
    LANEMALLOC_NO_UNROLL
    for (u32 polls = 0; polls < 16; ++polls) {
      Platform::pause(3000);
      const u64 before = bytes;
      bytes = Platform::load(bytes_, order::relaxed);
      if (bytes == before) break;
    }
    return static_cast<u32>(min_of(pages_for(bytes), u64{max_pages}));
  }

 private:
  u64* bytes_;
};

}  // namespace lanemalloc::detail
