#include "core/model/reference.hpp"

#include <algorithm>
#include <iterator>
#include <lanemalloc/base/size_class.hpp>

namespace lanemalloc::model {
namespace {

using detail::page_bytes;
using detail::pages_for;
using detail::size_class;

u64 rounded(u64 bytes) {
  return bytes > size_class::max_bytes ? pages_for(bytes) * page_bytes : class_of(bytes).bytes();
}

}  // namespace

void reference::replay(std::vector<event> history) {
  std::ranges::sort(history, {}, &event::time);
  for (const event& next : history) {
    switch (next.what) {
      case event::kind::gained:
        gain(next);
        break;
      case event::kind::released:
        require(live_.erase(next.address - base_) == 1, "the test freed a block that is not live");
        break;
      case event::kind::refused:
        ++refusals_;
        break;
      case event::kind::invalid_free:
        ++errors_;
        break;
      case event::kind::overran:
        ++overruns_;
        break;
    }
  }
}

void reference::gain(const event& gained) {
  require(gained.address % std::max<u64>(gained.alignment, detail::min_alignment) == 0,
          "a block is not aligned");
  require(gained.held >= std::max<u64>(gained.bytes, 1), "a block is too small");
  const u64 offset = gained.address - base_;
  const auto above = live_.lower_bound(offset);
  require(above == live_.end() || offset + gained.held <= above->first, "live blocks overlap");
  require(above == live_.begin() || std::prev(above)->first + std::prev(above)->second <= offset,
          "live blocks overlap");
  live_.emplace_hint(above, offset, gained.held);
}

bool reference::has_room(u64 bytes, u32 pages, u32 range) const {
  const std::vector<bool> used = pinned(range);
  const auto wanted_pages = static_cast<long>(pages_for(rounded(bytes)));
  return (std::ranges::count(used, true) + wanted_pages <= pages &&
          !std::ranges::search_n(used, wanted_pages, false).empty()) ||
         has_free_block(rounded(bytes));
}

// A block does not say where its slab begins, so it is taken to pin every page that the slab might.
std::vector<bool> reference::pinned(u32 pages) const {
  std::vector<bool> used(pages);
  for (const auto& [offset, held] : live_) {
    const u64 first = offset / page_bytes;
    const u64 end = pages_for(offset + held);
    const u64 reach = held % page_bytes == 0 ? 0 : class_of(held).slab_pages() - (end - first);
    for (u64 page = first - std::min(first, reach); page < end + reach && page < pages; ++page) {
      used[page] = true;
    }
  }
  return used;
}

// Slabs are full only if their blocks come to a whole number of them.
bool reference::has_free_block(u64 block_bytes) const {
  if (block_bytes % page_bytes == 0) return false;
  const auto blocks =
      std::ranges::count(live_, block_bytes, [](const auto& block) { return block.second; });
  return blocks % class_of(block_bytes).capacity() != 0;
}

}  // namespace lanemalloc::model
