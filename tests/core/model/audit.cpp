#include "core/model/audit.hpp"

#include <lanemalloc/core/debug/quarantine.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <map>
#include <string>

#include "diagnostics/verifier.hpp"

namespace lanemalloc::model {
namespace {

using detail::page_bytes;
using detail::page_kind;

std::map<u64, u64> held_blocks(detail::heap_map map) {
  std::map<u64, u64> found;
  for (u32 page = 0; page < map.header()->top; ++page) {
    const detail::page_record& record = *map.record(page);
    const detail::page_state state(record.state);
    const u64 start = u64{page} * page_bytes;
    if (state.kind() == page_kind::run) found[start] = u64{state.run_pages()} * page_bytes;
    if (state.kind() != page_kind::slab) continue;
    for (u32 index = 0; index < state.capacity(); ++index) {
      if ((record.bitmap[index / 32] >> (index % 32) & 1) == 0) continue;
      found[start + (u64{index} * state.block_bytes())] = state.block_bytes();
    }
  }
  return found;
}

std::map<u64, u64> live_blocks(detail::heap_map map) {
  std::map<u64, u64> found = held_blocks(map);
  if (!map.is_checked()) return found;
  const detail::quarantine_rings& rings = *map.header()->quarantine;
  for (u32 tier = 0; tier < detail::quarantine_tiers; ++tier) {
    const u64 used = std::min<u64>(rings.tiers[tier].admitted, detail::quarantine_places(tier));
    for (u64 place = 0; place < used; ++place) {
      const u64 block = rings.places[detail::first_quarantine_place(tier) + place];
      require(block == 0 || found.erase(map.offset_of(reinterpret_cast<void*>(block))) == 1,
              "a block in quarantine is free, or there twice");
    }
  }
  return found;
}

}  // namespace

void audit(detail::heap_map map, const reference& expected) {
  for (const std::string& fault : detail::find_faults(map)) require(false, fault.c_str());
  const detail::control& header = *map.header();
  require(live_blocks(map) == expected.live(), "the heap's live blocks are not the reference's");
  require(header.failed_requests == expected.refusals(), "the count of NULLs is wrong");
  require(header.invalid_frees == expected.errors(), "the count of invalid frees is wrong");
  require(header.damaged_blocks == expected.overruns(), "the count of damaged blocks is wrong");
}

}  // namespace lanemalloc::model
