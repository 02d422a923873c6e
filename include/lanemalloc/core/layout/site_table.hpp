// Where a heap records which call made each block, for its checks and its profile:
//
//     | site_table | a tag for each 16 or 32 bytes of the heap's pages |
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// A site is a caller (platform/caller.hpp) and a range of sizes, up to a power of two.
constexpr u32 site_count = 4096;
constexpr u32 no_site = 0;
constexpr u32 other_sites = 1;  // those that found no room in the table

class site_key {
 public:
  LANEMALLOC_INLINE constexpr explicit site_key(u64 word) : word_(word) {}
  // `bytes` is above 1.
  template <class Size>
  LANEMALLOC_INLINE site_key(u64 caller, Size bytes)
      : word_((caller & low_bits(caller_bits)) | (u64{highest_bit(bytes - 1) + 1} << caller_bits)) {
  }

  // Never zero, which is an empty place in the table.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u64 word() const { return word_; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u64 caller() const {
    return word_ & low_bits(caller_bits);
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 size_order() const {
    return static_cast<u32>(word_ >> caller_bits);
  }
  // One caller's sites lie together, so that the host reads few stretches of counters.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 first_place() const {
    const u32 mixed = static_cast<u32>(caller()) + (static_cast<u32>(caller() >> 32) * 0x9e3779b1);
    return ((mixed * 0x85ebca6b) >> 20) + size_order();
  }

 private:
  static constexpr u32 caller_bits = 57;

  u64 word_;
};

// Time is counted in ticks of 65.5 us.
constexpr u32 tick_shift = 16;
LANEMALLOC_INLINE constexpr u32 tick_at(u64 nanoseconds) {
  return static_cast<u32>(nanoseconds >> tick_shift);
}

// A block's site, whether it is live, and the tick at which it was made. It outlasts the block.
class site_tag {
 public:
  static constexpr u32 live_flag = site_count;

  LANEMALLOC_INLINE constexpr explicit site_tag(u32 word) : word_(word) {}
  LANEMALLOC_INLINE constexpr site_tag(u32 site, u32 now)
      : word_(site | live_flag | (now * time_unit)) {}

  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 word() const { return word_; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 site() const { return word_ % site_count; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_live() const {
    return (word_ & live_flag) != 0;
  }
  // Whether the block is less than about 1 ms old. Its age wraps every 34 s.
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_young(u32 now) const {
    return (now - (word_ / time_unit)) * time_unit < 16 * time_unit;
  }

 private:
  static constexpr u32 time_unit = 2 * live_flag;

  u32 word_;
};

// Each only rises, so one stripe's may have freed more than it has made.
struct alignas(64) site_counters {
  u64 blocks;
  u64 bytes;
  u64 freed_blocks;
  u64 freed_bytes;
  u64 short_lived_blocks;
  u64 failures;
  u32 epoch;  // of their latest change
};

// A site has a stripe of counters for every few multiprocessors, each in another slice of the
// cache.
constexpr u32 site_stripes = 32;
constexpr u32 sites_per_stripe = stripe_bytes / sizeof(site_counters);
constexpr u32 counters_per_group = sites_per_stripe * site_stripes;
constexpr u32 site_counter_count = site_count * site_stripes;

LANEMALLOC_INLINE constexpr u32 counters_place(u32 site, u32 stripe) {
  return (site / sites_per_stripe * counters_per_group) + (stripe * sites_per_stripe) +
         (site % sites_per_stripe);
}
LANEMALLOC_INLINE constexpr u32 site_at(u32 place) {
  return (place / counters_per_group * sites_per_stripe) + (place % sites_per_stripe);
}

// An epoch is one tick of one launch.
LANEMALLOC_INLINE constexpr u32 epoch_of(u32 now, u32 launch) { return now + (launch << 20); }

// Logged before the first change of some counters in an epoch. From these the host rebuilds the
// live bytes over time. They are totals, so an event that is lost costs only detail.
struct site_event {
  u64 nanoseconds;
  u64 caller;
  u64 live_bytes;
  u64 origin;  // the launch, above the place of the counters
  u64 seal;

  // The host's copy is in no order, so it knows a whole event by this.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u64 seal_for(u64 ordinal) const {
    return ~ordinal + ((nanoseconds + (3 * caller) + (5 * live_bytes) + (7 * origin)) << 16);
  }
};

constexpr u32 site_log_events = 1U << 15;

// Tags are this far apart, as a power of two. With its padding a checked heap's smallest block has
// 32 bytes.
constexpr u32 plain_tag_shift = 4;
constexpr u32 checked_tag_shift = 5;

// The host zeroes it, and then writes the first two keys and `tag_shift`.
struct site_table {
  u64 keys[site_count];
  u64 tag_shift;
  alignas(line_bytes) u64 logged_events;
  site_event log[site_log_events];  // a ring
  alignas(stripe_bytes) site_counters counters[site_counter_count];
};

}  // namespace lanemalloc::detail
