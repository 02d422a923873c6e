#include "diagnostics/heap_reader.hpp"

#include <algorithm>
#include <cstddef>
#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/debug/quarantine.hpp>
#include <lanemalloc/core/layout/page_state.hpp>

#include "diagnostics/verifier.hpp"

namespace lanemalloc::detail {
namespace {

// Bounds the host memory that a walk takes, to about 2.5 MB.
constexpr u32 groups_per_copy = 64;

std::unique_ptr<control> read_header(driver& device, device_address base) {
  // Most of the block is the rings of active slabs, which are neither copied nor touched.
  auto header = std::make_unique_for_overwrite<control>();
  const device_address start = base - sizeof(control);
  // The page source's state is skipped too, since not all access to it is atomic.
  device.copy_from_device(header.get(), start, offsetof(control, source_state));
  device.copy_from_device(header->cursors, start + offsetof(control, cursors),
                          sizeof header->cursors);
  return header;
}

}  // namespace

heap_reader::heap_reader(driver& device, device_address base, device_address quarantine_region,
                         u32 described_pages)
    : driver_(&device),
      base_(base),
      header_(read_header(device, base)),
      pages_(std::min(header_->top, described_pages)) {
  if (quarantine_region == 0) return;
  quarantined_.resize(first_quarantine_place(quarantine_tiers));
  device.copy_from_device(quarantined_.data(),
                          quarantine_region + offsetof(quarantine_rings, places),
                          sizeof(quarantine_rings::places));
  std::erase(quarantined_, 0);
  std::ranges::sort(quarantined_);
}

void heap_reader::for_each_page(const std::function<void(u32, const page_group&)>& visit) const {
  const heap_map map(reinterpret_cast<void*>(base_));
  const u32 groups = groups_for(pages_);
  std::vector<page_group> copied(std::min(groups, groups_per_copy));
  for (u32 first = 0; first < groups; first += groups_per_copy) {
    // Groups go downward, so a copy starts at its last one.
    const u32 last = std::min(first + groups_per_copy, groups) - 1;
    driver_->copy_from_device(copied.data(), reinterpret_cast<device_address>(map.group(last)),
                              (last - first + 1) * sizeof(page_group));
    const u32 end = std::min((last + 1) * pages_per_group, pages_);
    for (u32 page = first * pages_per_group; page < end; ++page) {
      visit(page, copied[last - (page / pages_per_group)]);
    }
  }
}

void heap_reader::for_each_block(const std::function<void(live_block)>& visit) const {
  for_each_page([&](u32 page, const page_group& group) {
    const page_record& record = group.records[page % pages_per_group];
    const page_state state(record.state);
    auto* const start = reinterpret_cast<unsigned char*>(address_of(page));
    if (state.kind() == page_kind::run) {
      visit({.address = start, .bytes = u64{state.run_pages()} * page_bytes});
    }
    if (state.kind() != page_kind::slab) return;
    for (u32 word = 0; word < bitmap_words; ++word) {
      for (u32 rest = record.bitmap[word]; rest != 0; rest &= rest - 1) {
        const u64 index = (word * 32) + lowest_bit(rest);
        // A slab that changes class during the copy can show bits of the other one.
        if (index >= state.capacity()) return;
        visit({.address = start + (index * state.block_bytes()), .bytes = state.block_bytes()});
      }
    }
  });
}

std::vector<std::string> heap_reader::faults() const {
  struct alignas(line_bytes) line {
    unsigned char bytes[line_bytes];
  };
  const u64 bytes = metadata_bytes(pages_);
  std::vector<line> copy(bytes / sizeof(line));
  driver_->copy_from_device(copy.data(), base_ - bytes, bytes);
  const heap_map map(copy.data() + copy.size());
  if (map.header()->top != pages_) return {"the heap's top is wrong, or it grew while it was read"};
  return find_faults(map);
}

}  // namespace lanemalloc::detail
