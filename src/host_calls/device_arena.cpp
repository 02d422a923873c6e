#include "host_calls/device_arena.hpp"

#include <algorithm>
#include <iterator>
#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/heap.hpp>
#include <string>

#include "common/sizes.hpp"

namespace lanemalloc::detail {
namespace {

constexpr std::size_t block_alignment = 16;

}  // namespace

device_arena::device_arena(driver& device, std::size_t most_bytes)
    : driver_(&device),
      range_bytes_(round_up(most_bytes, device.granule())),
      start_(device.reserve(range_bytes_)),
      end_(start_) {}

device_arena::~device_arena() {
  for (const mapping& piece : mappings_) driver_->unmap(piece);
}

device_address device_arena::allocate(std::size_t bytes) {
  if (bytes > range_bytes_) return 0;
  bytes = round_up(std::max(bytes, std::size_t{1}), block_alignment);
  auto fit = gaps_by_size_.lower_bound({bytes, 0});
  if (fit == gaps_by_size_.end()) {
    if (!grow(bytes)) return 0;
    fit = gaps_by_size_.lower_bound({bytes, 0});
  }
  const auto [gap_bytes, block] = *fit;
  blocks_.emplace(block, bytes);
  remove_gap(gaps_.find(block));
  if (gap_bytes > bytes) add_gap(block + bytes, gap_bytes - bytes);
  return block;
}

device_address device_arena::require(std::size_t bytes) {
  const device_address block = allocate(bytes);
  if (block == 0) throw error("lanemalloc: the device has no room for " + format_size(bytes));
  return block;
}

bool device_arena::free(device_address block) {
  const auto freed = blocks_.extract(block);
  if (freed) add_gap(block, freed.mapped());
  return !freed.empty();
}

// Makes the last gap at least `bytes` long.
bool device_arena::grow(std::size_t bytes) {
  if (const auto last = gaps_.rbegin();
      last != gaps_.rend() && last->first + last->second == end_) {
    bytes -= last->second;
  }
  mapping piece{.address = end_, .bytes = round_up(bytes, driver_->granule())};
  if (piece.bytes > start_ + range_bytes_ - end_) return false;

  // Reserve first, so that every mapping that is made can be recorded.
  if (mappings_.size() == mappings_.capacity()) mappings_.reserve((2 * mappings_.size()) + 1);
  map_status status = driver_->map(piece);
  if (status.ok()) {
    status = driver_->allow_access(piece.address, piece.bytes);
    if (!status.ok()) driver_->unmap(piece);
  }
  if (status.exhausted) return false;
  if (!status.ok()) {
    throw error(std::string("lanemalloc: ") + status.call + " failed with " + status.error);
  }
  mappings_.push_back(piece);
  end_ += piece.bytes;
  add_gap(piece.address, piece.bytes);
  return true;
}

void device_arena::add_gap(device_address start, std::size_t bytes) {
  if (const auto after = gaps_.find(start + bytes); after != gaps_.end()) {
    bytes += after->second;
    remove_gap(after);
  }
  if (const auto above = gaps_.lower_bound(start); above != gaps_.begin()) {
    if (const auto before = std::prev(above); before->first + before->second == start) {
      start = before->first;
      bytes += before->second;
      remove_gap(before);
    }
  }
  gaps_.emplace(start, bytes);
  gaps_by_size_.emplace(bytes, start);
}

void device_arena::remove_gap(std::map<device_address, std::size_t>::iterator gap) {
  gaps_by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

}  // namespace lanemalloc::detail
