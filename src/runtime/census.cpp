#include "runtime/census.hpp"

#include <algorithm>
#include <cstddef>
#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout.hpp>
#include <lanemalloc/core/page_state.hpp>
#include <memory>
#include <vector>

namespace lanemalloc::detail {
namespace {

// Bounds the host memory that a census takes, to about 2.5 MB.
constexpr u32 groups_per_copy = 64;

void count_page(const page_record& record, census& into) {
  const page_state state(record.state);
  if (state.kind() == page_kind::run) {
    into.live_blocks += 1;
    into.live_bytes += u64{state.run_pages()} * page_bytes;
  } else if (state.kind() == page_kind::slab && state.block_class().index() < size_class::count) {
    // The state's own count includes blocks that are only promised; the bitmap does not.
    u64 blocks = 0;
    for (const u64 word : record.bitmap) blocks += count_bits(word);
    into.live_blocks += blocks;
    into.live_bytes += blocks * state.block_class().bytes();
  }
}

}  // namespace

census take_census(driver& device, device_address base, u32 mapped_pages) {
  const heap_map map(reinterpret_cast<void*>(base));

  // Most of the block lies beyond the counters, and is neither copied nor touched.
  const auto header = std::make_unique_for_overwrite<control>();
  device.copy_from_device(header.get(), reinterpret_cast<device_address>(map.header()),
                          offsetof(control, source_state));
  census result{.peak_bytes = u64{header->peak_pages} * page_bytes,
                .failed_requests = header->failed_requests};

  const u32 pages = std::min(header->top, mapped_pages);
  const u32 groups = groups_for(pages);
  std::vector<page_group> copied(std::min(groups, groups_per_copy));
  for (u32 first = 0; first < groups; first += groups_per_copy) {
    // Groups go downward, so a copy starts at its last one.
    const u32 last = std::min(first + groups_per_copy, groups) - 1;
    device.copy_from_device(copied.data(), reinterpret_cast<device_address>(map.group(last)),
                            (last - first + 1) * sizeof(page_group));
    const u32 end = std::min((last + 1) * pages_per_group, pages);
    for (u32 page = first * pages_per_group; page < end; ++page) {
      count_page(copied[last - page / pages_per_group].records[page % pages_per_group], result);
    }
  }
  return result;
}

}  // namespace lanemalloc::detail
