#include "runtime/heap_memory.hpp"

#include <algorithm>

namespace lanemalloc::detail {
namespace {

// Memory goes back to the device only in whole mappings, and each mapping costs time to make.
constexpr std::uint64_t largest_mapping = 128 * mebibyte;

}  // namespace

heap_memory::heap_memory(driver& device, u32 range_pages)
    : driver_(&device),
      cost_(device.granule()),
      base_(device.reserve(cost_.total(range_pages)) + cost_.below(range_pages)) {}

map_status heap_memory::grow(u32 least, u32 wanted) {
  least = cost_.filled(least);
  wanted = cost_.filled(wanted);
  if (const map_status room = try_room_for(least); !room.ok()) return room;
  map_status status = grow_exactly(wanted);
  while (status.exhausted && wanted > least) {
    const u32 halved = cost_.filled(pages_ + (wanted - pages_) / 2);
    wanted = halved < wanted ? std::max(halved, least) : least;
    status = grow_exactly(wanted);
  }
  return status;
}

// Piece by piece, a hopeless request would fill the device before it failed. In one piece it fails
// at once.
map_status heap_memory::try_room_for(u32 pages) {
  const std::uint64_t above = cost_.above(pages_);
  if (cost_.above(pages) <= above + (8 * largest_mapping)) return {};
  mapping whole{.address = base_ + above, .bytes = cost_.above(pages) - above};
  const map_status status = driver_->map(whole);
  if (status.ok()) driver_->unmap(whole);
  return status;
}

map_status heap_memory::grow_exactly(u32 pages) {
  // Room first, so that no mapping is made that cannot be recorded, and so undone.
  const std::size_t kept = mappings_.size();
  const std::size_t most = kept + 2 + cost_.total(pages) / largest_mapping;
  if (most > mappings_.capacity()) mappings_.reserve(2 * most);

  const std::uint64_t below = pages_ == 0 ? 0 : cost_.below(pages_);
  const std::uint64_t above = cost_.above(pages_);
  map_status status = map_range(base_ - cost_.below(pages), cost_.below(pages) - below);
  if (status.ok()) status = map_range(base_ + above, cost_.above(pages) - above);

  if (status.ok()) {
    pages_ = pages;
  } else {
    unmap_from(kept);
  }
  return status;
}

map_status heap_memory::map_range(device_address start, std::uint64_t bytes) {
  if (bytes == 0) return {};
  const std::uint64_t step = round_up(largest_mapping, driver_->granule());
  for (std::uint64_t done = 0; done < bytes; done += step) {
    mapping piece{.address = start + done, .bytes = std::min(step, bytes - done)};
    if (const map_status status = driver_->map(piece); !status.ok()) return status;
    mappings_.push_back(piece);
  }
  return driver_->allow_access(start, bytes);
}

void heap_memory::unmap_from(std::size_t first) noexcept {
  for (; mappings_.size() > first; mappings_.pop_back()) driver_->unmap(mappings_.back());
}

}  // namespace lanemalloc::detail
