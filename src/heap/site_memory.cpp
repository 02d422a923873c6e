#include "heap/site_memory.hpp"

#include <algorithm>
#include <array>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/site_table.hpp>
#include <lanemalloc/heap.hpp>
#include <string>

#include "common/sizes.hpp"

namespace lanemalloc::detail {

site_memory::site_memory(int device, bool is_checked)
    : driver_(open_driver(device)), tag_shift_(is_checked ? checked_tag_shift : plain_tag_shift) {}

// It delegates, so that the destructor runs if it throws.
site_memory::site_memory(int device, u32 pages, u32 range_pages, const settings& chosen)
    : site_memory(device, chosen.check) {
  // Tags lie where the blocks do, but for those that share the table's last granule.
  if (chosen.is_on_host) static_cast<void>(driver_->place_blocks_on_host());
  table_ = driver_->reserve(bytes_for(range_pages));
  driver_->divide_at(table_ + bytes_for(0));
  map_status status = cover(0);
  if (status.ok()) status = cover(pages);
  if (!status.ok()) {
    throw error("lanemalloc: cannot map " + format_size(bytes_for(pages)) +
                " to record where blocks come from: " + status.call + " failed with " +
                status.error);
  }
  const std::vector<char> zeros(smallest_granule);
  for (std::size_t done = 0; done < mapped_bytes_; done += zeros.size()) {
    driver_->copy_to_device(table_ + done, zeros.data(), zeros.size());
  }
  // No call has a key with so great a size.
  const std::array<u64, other_sites + 1> taken{u64{127} << 57, u64{127} << 57};
  driver_->copy_to_device(table_ + offsetof(site_table, keys), taken.data(), sizeof taken);
  driver_->copy_to_device(table_ + offsetof(site_table, tag_shift), &tag_shift_, sizeof tag_shift_);
}

site_memory::~site_memory() {
  for (const mapping& piece : mappings_) driver_->unmap(piece);
}

std::size_t site_memory::bytes_for(u32 pages) const {
  const u64 tags = (u64{pages} * page_bytes) >> tag_shift_;
  return round_up(sizeof(site_table) + (tags * sizeof(site_tag)), u64{driver_->granule()});
}

map_status site_memory::cover(u32 pages) {
  if (bytes_for(pages) <= mapped_bytes_) return {};
  mapping piece{.address = table_ + mapped_bytes_, .bytes = bytes_for(pages) - mapped_bytes_};
  mappings_.reserve(mappings_.size() + 1);
  map_status status = driver_->map(piece);
  if (!status.ok()) return status;
  status = driver_->allow_access(piece.address, piece.bytes);
  if (status.ok()) {
    mappings_.push_back(piece);
    mapped_bytes_ += piece.bytes;
  } else {
    driver_->unmap(piece);
  }
  return status;
}

}  // namespace lanemalloc::detail
