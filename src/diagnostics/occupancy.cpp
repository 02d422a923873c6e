#include "diagnostics/occupancy.hpp"

#include <algorithm>
#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <span>

namespace lanemalloc::detail {
namespace {

bool is_in_set(const page_group& group, u32 set, u32 page) {
  return (group.set_words[u64{set} * page_set_levels] & bit_at(page)) != 0;
}

// Of the slab or run that starts at `page`, if any.
usage usage_at(const heap_reader& heap, u32 page, const page_record& record) {
  const page_state state(record.state);
  const bool is_slab =
      state.kind() == page_kind::slab && state.block_class().index() < size_class::count;
  if (!is_slab && state.kind() != page_kind::run) return {};

  // Count from the bitmap, since a slab's own count includes reserved blocks.
  u64 blocks = is_slab ? 0 : 1;
  const u32 words = is_slab ? std::min((state.capacity() + 31) / 32, bitmap_words) : 0;
  for (const u32 word : std::span(record.bitmap, words)) {
    if (word != 0) blocks += word == ~0U ? 32 : count_bits(word);
  }
  const auto freed =
      std::ranges::lower_bound(heap.quarantined(), heap.address_of(page + state.pages())) -
      std::ranges::lower_bound(heap.quarantined(), heap.address_of(page));
  blocks -= std::min(blocks, static_cast<u64>(freed));

  const u64 held = u64{state.pages()} * page_bytes;
  return {.live_blocks = blocks,
          .live_bytes = blocks * (is_slab ? state.block_bytes() : held),
          .held_bytes = held};
}

void count_page(const heap_reader& heap, u32 page, const page_record& record, occupancy& into) {
  const usage own = usage_at(heap, page, record);
  if (own.held_bytes == 0) return;
  const page_state state(record.state);
  const bool is_slab = state.kind() == page_kind::slab;
  for (usage* sum :
       {&into.all, is_slab ? &into.classes.at(state.block_class().index()) : &into.runs}) {
    sum->live_blocks += own.live_blocks;
    sum->live_bytes += own.live_bytes;
    sum->held_bytes += own.held_bytes;
  }
}

}  // namespace

occupancy measure_occupancy(const heap_reader& heap) {
  occupancy result;
  std::uint64_t free_in_a_row = 0;
  heap.for_each_page([&](u32 page, const page_group& group) {
    count_page(heap, page, group.records[page % pages_per_group], result);
    const bool is_free = is_in_set(group, free_page_set, page);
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

page_map map_pages(const heap_reader& heap, std::size_t most_cells) {
  u64 cell_pages = 1;
  while (cell_pages * most_cells < heap.header().top) cell_pages *= 2;
  page_map map{.cell_bytes = cell_pages * page_bytes, .cells = {}};
  usage rest;  // of the latest slab or run, whose live bytes are spread over its pages
  heap.for_each_page([&](u32 page, const page_group& group) {
    const usage own = usage_at(heap, page, group.records[page % pages_per_group]);
    if (own.held_bytes != 0) rest = own;
    const u64 held = rest.held_bytes == 0 ? 0 : page_bytes;
    const u64 live = held == 0 ? 0 : std::min(held, rest.live_bytes / (rest.held_bytes / held));
    rest.held_bytes -= held;
    rest.live_bytes -= live;
    map.live_bytes += live;
    map.cells.resize((page / cell_pages) + 1);
    map.cells.back()[0] += live;
    map.cells.back()[1] += held;
    map.cells.back()[2] += is_in_set(group, decommitted_page_set, page) ? held : page_bytes;
  });
  return map;
}

}  // namespace lanemalloc::detail
