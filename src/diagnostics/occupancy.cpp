#include "diagnostics/occupancy.hpp"

#include <algorithm>
#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>

namespace lanemalloc::detail {
namespace {

void count_page(const heap_reader& heap, u32 page, const page_record& record, occupancy& into) {
  const page_state state(record.state);
  const bool is_slab =
      state.kind() == page_kind::slab && state.block_class().index() < size_class::count;
  if (!is_slab && state.kind() != page_kind::run) return;

  // Count from the bitmap, since a slab's own count includes reserved blocks.
  u64 blocks = is_slab ? 0 : 1;
  for (const u32 word : record.bitmap) blocks += count_bits(word);
  const auto freed =
      std::ranges::lower_bound(heap.quarantined(), heap.address_of(page + state.pages())) -
      std::ranges::lower_bound(heap.quarantined(), heap.address_of(page));
  blocks -= std::min(blocks, static_cast<u64>(freed));

  const u64 held = u64{state.pages()} * page_bytes;
  for (usage* sum :
       {&into.all, is_slab ? &into.classes.at(state.block_class().index()) : &into.runs}) {
    sum->live_blocks += blocks;
    sum->live_bytes += blocks * (is_slab ? state.block_bytes() : held);
    sum->held_bytes += held;
  }
}

}  // namespace

occupancy measure_occupancy(const heap_reader& heap) {
  occupancy result;
  std::uint64_t free_in_a_row = 0;
  heap.for_each_page([&](u32 page, const page_group& group) {
    count_page(heap, page, group.records[page % pages_per_group], result);
    const bool is_free =
        (group.set_words[u64{free_page_set} * page_set_levels] & bit_at(page)) != 0;
    free_in_a_row = is_free ? free_in_a_row + page_bytes : 0;
    result.free_bytes += is_free ? page_bytes : 0;
    result.longest_free_bytes = std::max(result.longest_free_bytes, free_in_a_row);
  });
  for (u32 word = 0; word < cursor_id::end; ++word) {
    const cursor_id id(word);
    if (!id.exists()) continue;
    result.refills.at(id.block_class().index()) +=
        rounds_in(heap.header().cursors[id.place()].tickets);
  }
  return result;
}

}  // namespace lanemalloc::detail
