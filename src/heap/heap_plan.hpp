// How many pages a heap starts with and may reach, given its options and its device.
#pragma once

#include <algorithm>
#include <cstdint>
#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/core/layout/layout.hpp>

#include "diagnostics/messages.hpp"
#include "driver/driver.hpp"
#include "heap/option_table.hpp"

namespace lanemalloc::detail {

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20;

// Memory goes back to the device only in whole mappings, or pieces, and each costs time to make.
constexpr std::uint64_t largest_piece = 128 * mebibyte;

// What pages cost on a device that maps whole granules, above `base` and below it.
class footprint {
 public:
  footprint(std::uint64_t granule, bool is_checked) : granule_(granule), is_checked_(is_checked) {}

  [[nodiscard]] std::uint64_t granule() const { return granule_; }
  // Holds a checked heap's quarantine.
  [[nodiscard]] std::uint64_t quarantine_region() const { return is_checked_ ? granule_ : 0; }

  [[nodiscard]] std::uint64_t above(u32 pages) const {
    return round_up(u64{pages} * page_bytes, granule_);
  }
  [[nodiscard]] std::uint64_t below(u32 pages) const {
    return round_up(metadata_bytes(pages), granule_);
  }
  [[nodiscard]] std::uint64_t total(u32 pages) const {
    return above(pages) + below(pages) + quarantine_region();
  }

  // `pages` and the rest of its last granule.
  [[nodiscard]] u32 filled(u32 pages) const { return static_cast<u32>(above(pages) / page_bytes); }
  // The most pages, in whole granules, for which `fit` holds. It must then hold for any fewer.
  template <class Fit>
  [[nodiscard]] u32 most_pages(Fit fit) const {
    u32 pages = 0;
    for (u32 step = max_pages; step >= filled(1); step /= 2) {
      if (pages + step <= max_pages && fit(pages + step)) pages += step;
    }
    return pages;
  }
  [[nodiscard]] u32 pages_within(std::uint64_t bytes) const {
    return most_pages([&](u32 pages) { return total(pages) <= bytes; });
  }

 private:
  std::uint64_t granule_;
  bool is_checked_;
};

// The most that a heap may map, and why.
struct heap_limit {
  std::uint64_t bytes = 0;
  limiting_factor cause = limiting_factor::limit;
  // Whether growth also leaves the driver its `headroom`, which only a default limit does.
  bool leaves_headroom = false;
};

// A granule of pages, and one of metadata.
constexpr std::uint64_t least_limit_anywhere = 2 * smallest_granule;
// Throws if a limit of `bytes` is below `least`.
void require_limit(std::uint64_t bytes, std::uint64_t least);

// What a heap of this size leaves free on its card, for the driver to load modules and make
// streams in. A small heap leaves none: the program may have left it no more than it needs.
constexpr std::uint64_t headroom(std::uint64_t mapped_bytes) {
  return mapped_bytes < 1024 * mebibyte ? 0 : std::min(mapped_bytes / 32, 512 * mebibyte);
}

// least_pages <= start_pages <= range_pages
struct heap_plan {
  footprint cost;
  std::uint64_t least_limit;
  std::uint64_t most_limit;   // what the device has
  std::uint64_t range_bytes;  // what there are addresses for
  heap_limit limit{};
  u32 least_pages = 0;                  // the heap cannot be made without these
  u32 start_pages = 0;                  // mapped at once, if the device has them
  u32 reserved_pages = 0;               // trimming leaves these
  u32 range_pages = 0;                  // the most that the address range has room for
  std::uint64_t piece_bytes = 0;        // the most that is mapped as one piece
  std::uint64_t small_piece_bytes = 0;  // the same, in a heap that has long runs
  bool is_watched = false;              // the reserve is for compute-sanitizer; the user set none

  // Rounded down to what can be mapped. Throws if that is too little for a heap.
  [[nodiscard]] heap_limit valid_limit(std::uint64_t bytes) const;
};

// Throws if the options contradict each other or the device.
heap_plan plan_heap(const settings& chosen, driver& device);

}  // namespace lanemalloc::detail
