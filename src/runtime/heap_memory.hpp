// A heap's address range, and the memory that is mapped into it on both sides of `base`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <lanemalloc/base/config.hpp>
#include <vector>

#include "driver/driver.hpp"
#include "runtime/heap_plan.hpp"

namespace lanemalloc::detail {

// One thread at a time uses it: its maker, then the service thread, then its destroyer.
class heap_memory {
 public:
  heap_memory(driver& device, u32 range_pages);
  heap_memory(const heap_memory&) = delete;
  heap_memory& operator=(const heap_memory&) = delete;
  ~heap_memory() { unmap_from(0); }

  [[nodiscard]] device_address base() const { return base_; }
  [[nodiscard]] u32 pages() const { return pages_; }

  // Grows to `wanted` pages. While the device has too little memory it halves the step, but not to
  // below `least` pages; if it fails, nothing has changed. Both are rounded up to fill a granule.
  // Needs pages() < least <= wanted <= range_pages.
  [[nodiscard]] map_status grow(u32 least, u32 wanted);

 private:
  map_status try_room_for(u32 pages);
  map_status grow_exactly(u32 pages);
  map_status map_range(device_address start, std::uint64_t bytes);
  void unmap_from(std::size_t first) noexcept;

  driver* driver_;
  footprint cost_;
  device_address base_;
  u32 pages_ = 0;
  std::vector<mapping> mappings_;  // oldest first
};

}  // namespace lanemalloc::detail
