#include "heap/heap_memory.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "heap/service_thread.hpp"

namespace lanemalloc::detail {

heap_memory::heap_memory(driver& device, const heap_plan& plan)
    : driver_(&device),
      cost_(plan.cost),
      range_pages_(plan.range_pages),
      reserved_pages_(plan.reserved_pages),
      small_piece_bytes_(plan.small_piece_bytes),
      usual_piece_bytes_(plan.piece_bytes),
      start_(device.reserve(cost_.total(range_pages_))),
      base_(start_ + cost_.quarantine_region() + cost_.below(range_pages_)) {
  device.divide_at(base_);
}

heap_memory::~heap_memory() {
  for (const mapping& piece : mappings_) driver_->unmap(piece);
  for (const mapping& piece : released_) driver_->unmap(piece);
}

extent heap_memory::extent_of(const mapping& piece) const {
  const auto first = static_cast<u32>((piece.address - base_) / page_bytes);
  return {.first = first, .end = first + static_cast<u32>(piece.bytes / page_bytes)};
}

u32 heap_memory::pages() const {
  device_address end = base_;
  for (const mapping& piece : mappings_) {
    if (piece.address == end) end += piece.bytes;
  }
  return static_cast<u32>((end - base_) / page_bytes);
}

std::vector<extent> heap_memory::pieces() const {
  std::vector<extent> all;
  for (const mapping& piece : mappings_) {
    if (piece.address >= base_) all.push_back(extent_of(piece));
  }
  return all;
}

std::vector<mapping> heap_memory::holes_in(extent pages) const {
  const device_address end = base_ + cost_.above(pages.end);
  std::vector<mapping> holes;
  device_address next = base_ + cost_.above(pages.first);
  for (const mapping& piece : mappings_) {
    if (piece.address + piece.bytes <= next || piece.address >= end) continue;
    if (piece.address > next) holes.push_back({.address = next, .bytes = piece.address - next});
    next = piece.address + piece.bytes;
  }
  if (next < end) holes.push_back({.address = next, .bytes = end - next});
  return holes;
}

// What would be mapped once `pages` are.
std::uint64_t heap_memory::bytes_with(extent pages) const {
  const device_address start = base_ + cost_.above(pages.first);
  const device_address end = base_ + cost_.above(pages.end);
  std::uint64_t bytes = cost_.quarantine_region() +
                        cost_.below(std::max(pages.end, described_pages_)) + (end - start);
  for (const mapping& piece : mappings_) {
    if (piece.address < base_) continue;
    bytes += piece.bytes - (std::clamp(piece.address + piece.bytes, start, end) -
                            std::clamp(piece.address, start, end));
  }
  return bytes;
}

u32 heap_memory::pages_within(std::uint64_t limit) const {
  return cost_.most_pages([&](u32 pages) { return bytes_with({0, pages}) <= limit; });
}

map_status heap_memory::keep_covered(site_memory* sites) {
  const map_status status = sites == nullptr ? map_status{} : sites->cover(described_pages_);
  if (status.ok()) sites_ = sites;
  return status;
}

void heap_memory::fit_pieces_to(u32 run_pages) {
  piece_bytes_ = std::clamp(cost_.above(run_pages / 32), small_piece_bytes_, usual_piece_bytes_);
}

map_reply heap_memory::map(extent pages, heap_limit limit) {
  const map_reply never{.mapped = {}, .missing_pages = max_pages};
  // A profiler that runs a kernel again restores all the memory that there was at its start.
  if (pages.end > range_pages_ || driver_->replays_kernels()) return never;
  pages = {.first = pages.first / granule_pages() * granule_pages(),
           .end = cost_.filled(pages.end)};
  const std::uint64_t bytes = bytes_with(pages);
  // To map again as much as was given back takes nothing from the card's headroom.
  const bool grows = bytes > std::exchange(bytes_before_move_, 0);
  const auto short_of = [&](std::uint64_t missing) {
    bytes_before_move_ = mapped_bytes();
    return map_reply{.mapped = {}, .missing_pages = static_cast<u32>(pages_for(missing))};
  };
  // A default limit may be more than the card has room for, so nothing is added under one.
  if (bytes > limit.bytes) {
    return short_of(bytes -
                    (limit.leaves_headroom ? std::min(limit.bytes, mapped_bytes()) : limit.bytes));
  }
  map_status status = try_room_for(pages);
  if (status.ok()) status = grow_exactly(pages, limit.leaves_headroom && grows);
  if (status.ok()) return {.mapped = pages, .missing_pages = 0};
  return status.exhausted ? short_of(bytes - mapped_bytes()) : never;
}

map_status heap_memory::grow(u32 least, u32 wanted, bool leaves_headroom) {
  bytes_before_move_ = 0;
  least = cost_.filled(least);
  wanted = cost_.filled(wanted);
  if (const map_status room = try_room_for({0, least}); !room.ok()) return room;
  map_status status = grow_exactly({0, wanted}, leaves_headroom);
  for (const u32 before = pages(); status.exhausted && wanted > least;) {
    const u32 halved = cost_.filled(before + ((wanted - before) / 2));
    wanted = halved < wanted ? std::max(halved, least) : least;
    status = grow_exactly({0, wanted}, leaves_headroom);
  }
  return status;
}

// Probes a large request as one mapping. Piece by piece, it would fill the device before failing.
map_status heap_memory::try_room_for(extent pages) {
  const std::vector<mapping> holes = holes_in(pages);
  const auto widest = std::ranges::max_element(holes, {}, &mapping::bytes);
  if (widest == holes.end() || widest->bytes <= 8 * largest_piece) return {};
  return driver_->probe(*widest);
}

map_status heap_memory::grow_exactly(extent wanted, bool leaves_headroom) {
  std::vector<mapping> holes = holes_in(wanted);
  const u32 pages = wanted.end;
  const std::uint64_t below = described_pages_ == 0 ? 0 : cost_.below(described_pages_);
  if (cost_.below(pages) > below) {
    holes.insert(holes.begin(),
                 {.address = base_ - cost_.below(pages), .bytes = cost_.below(pages) - below});
  }
  if (described_pages_ == 0 && quarantine_region() != 0) {
    holes.push_back({.address = quarantine_region(), .bytes = cost_.quarantine_region()});
  }

  // Reserve first, so that every mapping that is made can be recorded, and so undone.
  const std::size_t kept = mappings_.size();
  const std::size_t most = kept + holes.size() + (cost_.total(pages) / piece_bytes_);
  if (most > mappings_.capacity()) mappings_.reserve(2 * most);

  const std::uint64_t spare = leaves_headroom ? headroom(bytes_with(wanted)) : 0;
  map_status status;
  for (const mapping& hole : holes) {
    if (status.ok()) status = map_range(hole.address, hole.bytes);
  }
  if (status.ok() && spare != 0) {
    status = driver_->probe({.address = base_, .bytes = round_up(spare, driver_->granule())});
  }
  if (status.ok() && sites_ != nullptr) status = sites_->cover(pages);
  if (!status.ok()) {
    for (; mappings_.size() > kept; mappings_.pop_back()) {
      driver_->unmap(mappings_.back());
      note_service_progress();
    }
    return status;
  }
  std::ranges::sort(mappings_, {}, &mapping::address);
  described_pages_ = std::max(described_pages_, pages);
  return {};
}

map_status heap_memory::map_range(device_address start, std::uint64_t bytes) {
  for (std::uint64_t done = 0; done < bytes; done += piece_bytes_) {
    mapping piece{.address = start + done, .bytes = std::min(piece_bytes_, bytes - done)};
    if (const map_status status = driver_->map(piece); !status.ok()) return status;
    mappings_.push_back(piece);
    note_service_progress();
  }
  return driver_->allow_access(start, bytes);
}

extent heap_memory::pieces_within(extent pages) const {
  extent found{};
  for (const extent piece : pieces()) {
    if (piece.first < std::max(pages.first, reserved_pages_) || piece.end > pages.end) continue;
    if (found.end == 0) found.first = found.end = piece.first;
    if (piece.first == found.end) found.end = piece.end;
  }
  return found;
}

void heap_memory::release(extent pages) {
  const auto is_within = [&](const mapping& piece) {
    return piece.address >= base_ && extent_of(piece).first >= pages.first &&
           extent_of(piece).end <= pages.end;
  };
  std::ranges::copy_if(mappings_, std::back_inserter(released_), is_within);
  std::erase_if(mappings_, is_within);
}

std::optional<std::size_t> heap_memory::unmap_one() noexcept {
  if (released_.empty()) return std::nullopt;
  const mapping piece = released_.back();
  released_.pop_back();
  if (driver_->unmap(piece)) return piece.bytes;
  // The vector has room, since the piece came from it and nothing has grown since.
  mappings_.insert(std::ranges::upper_bound(mappings_, piece.address, {}, &mapping::address),
                   piece);
  return 0;
}

}  // namespace lanemalloc::detail
