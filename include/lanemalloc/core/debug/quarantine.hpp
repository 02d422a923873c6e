// Where a checked heap holds freed blocks back from reuse, so that writes to them can be seen.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// Blocks wait in a ring for their tier: up to 512 B, 8 KiB, 128 KiB, 2 MiB and 32 MiB. Each ring
// has a sixteenth of the places of the one before, so none holds more than 64 MiB.
constexpr u32 quarantine_tiers = 5;

LANEMALLOC_INLINE constexpr u32 quarantine_places(u32 tier) { return (1U << 17) >> (4 * tier); }
LANEMALLOC_INLINE constexpr u32 first_quarantine_place(u32 tier) {
  return ((1U << 21) - ((1U << 21) >> (4 * tier))) / 15;
}

// Zero at first.
struct quarantine_rings {
  struct alignas(line_bytes) ends {
    u64 admitted;
    u64 drained;  // tickets below this are drained or being drained; may exceed `admitted`
  };

  ends tiers[quarantine_tiers];
  u64 places[first_quarantine_place(quarantine_tiers)];  // each a block's address, or zero
};

// A block belongs to the lane that exchanges it out of its place. Each exchange is acq_rel, so that
// lane also sees the block's poison.
template <class Platform>
class quarantine {
 public:
  LANEMALLOC_INLINE explicit quarantine(heap_map map) : rings_(map.header()->quarantine) {}

  // Adds `block`, and returns the block that it evicts, if any. That may be `block` itself.
  [[nodiscard]] LANEMALLOC_INLINE u64 admit(wave<Platform> lanes, u64 block, u64 bytes) const {
    const u32 tier = block == 0 ? quarantine_tiers : tier_of(bytes);
    const auto peers = lanes.match(tier);
    const u32 rank = wave<Platform>::rank_in(peers);
    u64 ticket = 0;
    if (tier != quarantine_tiers && rank == 0) {
      ticket = Platform::fetch_add(&rings_->tiers[tier].admitted, u64{count_bits(peers)},
                                   order::relaxed);
    }
    ticket = lanes.shuffle(ticket, lowest_bit(peers)) + rank;
    if (tier == quarantine_tiers) return block;

    const u64 evicted = exchange(tier, ticket, block);
    // If a drain has passed this place, the exchange above acquired its update of `drained`.
    const bool was_passed =
        evicted == 0 && ticket < Platform::load(&rings_->tiers[tier].drained, order::relaxed);
    return was_passed ? exchange(tier, ticket, 0) : evicted;
  }

  // Empties the quarantine: all lanes call `leave(block)` together, with zero where they have none.
  // Concurrent waves share the work. Returns whether there was any block.
  template <class Leave>
  [[nodiscard]] LANEMALLOC_INLINE bool drain(wave<Platform> lanes, Leave leave) const {
    bool found = false;
    u32 tier = 0;
    u32 done = 0;
    force_to_stack(*this, lanes, found, tier, done);
    LANEMALLOC_NO_UNROLL
    while (tier < quarantine_tiers) {
      const u32 step = min_of(lanes.size(), quarantine_places(tier));
      // Others go on admitting, so this stops after one lap.
      const bool asks = lanes.leads() && done < quarantine_places(tier);
      const u64 first = lanes.from_leader(asks ? next_to_drain(tier, step) : nothing);
      if (first == nothing) {
        ++tier;
        done = 0;
        continue;
      }
      found = true;
      done += step;
      lanes.sync();
      leave(lanes.rank() < step ? exchange(tier, first + lanes.rank(), 0) : 0);
    }
    return found;
  }

 private:
  static constexpr u64 nothing = ~u64{0};

  // Claims `count` tickets and returns the first. The exchanges that follow publish `drained`.
  [[nodiscard]] LANEMALLOC_INLINE u64 next_to_drain(u32 tier, u32 count) const {
    quarantine_rings::ends& ring = rings_->tiers[tier];
    const u64 admitted = Platform::load(&ring.admitted, order::relaxed);
    const u64 oldest = admitted - min_of(admitted, u64{quarantine_places(tier)});
    if (Platform::fetch_max(&ring.drained, oldest, order::relaxed) >= admitted) return nothing;
    return Platform::fetch_add(&ring.drained, u64{count}, order::relaxed);
  }

  // `quarantine_tiers` for a block that is too large to quarantine.
  LANEMALLOC_INLINE static u32 tier_of(u64 bytes) {
    return min_of((highest_bit((bytes - 1) | 511) - 5) / 4, quarantine_tiers);
  }

  [[nodiscard]] LANEMALLOC_INLINE u64 exchange(u32 tier, u64 ticket, u64 block) const {
    const u32 place = static_cast<u32>(ticket) & (quarantine_places(tier) - 1);
    return Platform::exchange(&rings_->places[first_quarantine_place(tier) + place], block,
                              order::acq_rel);
  }

  quarantine_rings* rings_;
};

}  // namespace lanemalloc::detail
