// How many pages a heap starts with and may reach, given its options and its device.
#pragma once

#include <cstdint>
#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/core/layout.hpp>

#include "driver/driver.hpp"
#include "runtime/option_table.hpp"

namespace lanemalloc::detail {

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20;

// What pages cost on a device that maps whole granules, above `base` and below it.
class footprint {
 public:
  explicit footprint(std::uint64_t granule) : granule_(granule) {}

  [[nodiscard]] std::uint64_t above(u32 pages) const {
    return round_up(u64{pages} * page_bytes, granule_);
  }
  [[nodiscard]] std::uint64_t below(u32 pages) const {
    return round_up(metadata_bytes(pages), granule_);
  }
  [[nodiscard]] std::uint64_t total(u32 pages) const { return above(pages) + below(pages); }

  // `pages` and the rest of its last granule.
  [[nodiscard]] u32 filled(u32 pages) const { return static_cast<u32>(above(pages) / page_bytes); }
  // The most pages, in whole granules, whose total is at most `bytes`.
  [[nodiscard]] u32 pages_within(std::uint64_t bytes) const;

 private:
  std::uint64_t granule_;
};

// least_pages <= start_pages <= ceiling_pages <= range_pages
struct heap_plan {
  std::uint64_t limit_bytes;
  u32 least_pages;    // the heap cannot be made without these
  u32 start_pages;    // mapped at once, if the device has them
  u32 ceiling_pages;  // the most that the limit allows
  u32 range_pages;    // the most that the address range has room for
};

// Throws if the options contradict each other or the device.
heap_plan plan_heap(const settings& chosen, driver& device);

}  // namespace lanemalloc::detail
