// A heap's address range, and the memory that is mapped into it:
//
//     | quarantine region | ... | metadata | pages | hole | pages | ...
//                                          ^ base
#pragma once

#include <cstddef>
#include <cstdint>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/layout/page_source.hpp>
#include <optional>
#include <vector>

#include "driver/driver.hpp"
#include "heap/heap_plan.hpp"
#include "heap/site_memory.hpp"

namespace lanemalloc::detail {

// One thread at a time may use it, but any may ask for its addresses.
class heap_memory {
 public:
  heap_memory(driver& device, const heap_plan& plan);
  heap_memory(const heap_memory&) = delete;
  heap_memory& operator=(const heap_memory&) = delete;
  ~heap_memory();

  [[nodiscard]] device_address base() const { return base_; }
  // Zero if there is none. It is mapped with the first pages.
  [[nodiscard]] device_address quarantine_region() const {
    return cost_.quarantine_region() == 0 ? 0 : start_;
  }

  [[nodiscard]] u32 granule_pages() const { return cost_.filled(1); }

  // The mapped pages from `base` up to the first hole.
  [[nodiscard]] u32 pages() const;
  // The pages whose metadata is mapped: the most that the heap has ever had.
  [[nodiscard]] u32 described_pages() const { return described_pages_; }
  [[nodiscard]] std::uint64_t mapped_bytes() const { return bytes_with({}); }
  // The least that would be mapped with any page at all, since metadata is never released.
  [[nodiscard]] std::uint64_t least_bytes() const {
    return cost_.quarantine_region() + cost_.below(described_pages_) + cost_.above(1);
  }
  // The most that pages() can grow to, with no more than `limit` bytes mapped.
  [[nodiscard]] u32 pages_within(std::uint64_t limit) const;
  // What can be released, lowest first.
  [[nodiscard]] std::vector<extent> pieces() const;

  // From now on pages are mapped only along with their tags in `sites`, unless that is null.
  [[nodiscard]] map_status keep_covered(site_memory* sites);

  // For a heap that has long runs, and is about to map one of `run_pages`. Pieces get small, so
  // that most of a hole between live blocks can be moved, but not so small that this one takes
  // hundreds.
  void fit_pieces_to(u32 run_pages);

  // Grows to `wanted` pages. While the device has too little memory it halves the step, but not to
  // below `least` pages; if it fails, nothing has changed. Both are rounded up to fill a granule.
  // Needs pages() < least <= wanted <= range_pages, and that no piece waits to be unmapped.
  [[nodiscard]] map_status grow(u32 least, u32 wanted, bool leaves_headroom);

  // Maps what is not mapped of `pages`, rounded out to granules, and no hole below them. If that
  // fails, or would pass the limit, nothing has changed. Needs that no piece waits to be unmapped.
  [[nodiscard]] map_reply map(extent pages, heap_limit limit);

  // Whether `map` has fallen short, and the device may be releasing pages to make up for it.
  [[nodiscard]] bool is_moving() const { return bytes_before_move_ != 0; }

  // The first stretch of whole pieces within `pages` and above the reserve, or none.
  [[nodiscard]] extent pieces_within(extent pages) const;
  // Counts the pieces that lie wholly within `pages` as gone, and makes no driver call.
  void release(extent pages);
  // Unmaps one released piece. Returns its size, 0 if that failed, or nothing if none is left.
  std::optional<std::size_t> unmap_one() noexcept;

 private:
  [[nodiscard]] extent extent_of(const mapping& piece) const;
  // What is not mapped of `pages`, which begin on a granule.
  [[nodiscard]] std::vector<mapping> holes_in(extent pages) const;
  [[nodiscard]] std::uint64_t bytes_with(extent pages) const;

  map_status try_room_for(extent pages);
  map_status grow_exactly(extent wanted, bool leaves_headroom);
  map_status map_range(device_address start, std::uint64_t bytes);

  driver* driver_;
  footprint cost_;
  u32 range_pages_;
  u32 reserved_pages_;
  std::uint64_t small_piece_bytes_;
  std::uint64_t usual_piece_bytes_;
  std::uint64_t piece_bytes_ = usual_piece_bytes_;
  device_address start_;
  device_address base_;
  site_memory* sites_ = nullptr;
  u32 described_pages_ = 0;
  std::uint64_t bytes_before_move_ = 0;
  std::vector<mapping> mappings_;  // sorted by address, except during a growth
  std::vector<mapping> released_;  // still mapped
};

}  // namespace lanemalloc::detail
