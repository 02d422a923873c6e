// Counts the requests that fail, and gets the figures to the host before their callers see NULL.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/report.hpp>
#include <lanemalloc/core/pages/live_estimate.hpp>
#include <lanemalloc/platform/backoff.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// A caller that gets NULL is likely to fault on it, and then the device's memory can no longer be
// read. The host's memory takes no atomic additions, so one wave at a time copies the totals there,
// for itself and for those that fail meanwhile.
template <class Platform, class Source>
class failure_log {
 public:
  LANEMALLOC_INLINE explicit failure_log(heap_map map) : map_(map) {}

  // `bytes` is zero in a lane that has not failed.
  LANEMALLOC_INLINE void note(wave<Platform> lanes, u64 bytes) const {
    const u64 count = count_bits(lanes.ballot(bytes != 0));
    if (count == 0) return;
    if (bytes > read(&tally().largest_bytes)) {
      Platform::fetch_max(&tally().largest_bytes, bytes, order::relaxed);
    }
    lanes.sync();
    bool publishes = false;
    force_to_stack(*this, lanes, publishes);
    if (lanes.leads()) {
      Platform::fetch_add(&map_.header()->failed_requests, count, order::relaxed);
      // Releases the counts to the publisher, and acquires the previous publisher's stores.
      publishes = Platform::fetch_add(&tally().unpublished, 1U, order::acq_rel) == 0;
    }
    lanes.sync();
    if (lanes.any(publishes && !is_published())) {
      const u64 live = estimate_live_bytes(lanes);
      if (publishes) Platform::store(&tally().live_bytes, live, order::relaxed);
    }
    if (lanes.leads()) see_published(map_, publishes);
    lanes.sync();
  }

 private:
  // A heap of more pages than this is sampled, so that NULL comes quickly in one of any size.
  static constexpr u32 most_samples = 4096;
  // Bounds the publisher's work. Failures that it leaves are published with the next one.
  static constexpr u32 most_turns = 1024;

  [[nodiscard]] LANEMALLOC_INLINE failure_tally& tally() const { return map_.header()->failures; }
  [[nodiscard]] LANEMALLOC_INLINE Source source() const {
    return Source(map_.header()->source_state);
  }
  LANEMALLOC_INLINE static u64 read(const u64* word) {
    return Platform::load(word, order::relaxed);
  }

  // Pairs with the release in publish().
  [[nodiscard]] LANEMALLOC_INLINE bool is_published() const {
    return Platform::load(&tally().is_published, order::acquire) != 0;
  }

  LANEMALLOC_OUTLINE static void see_published(heap_map map, bool publishes) {
    const failure_log log(map);
    if (publishes) log.publish();
    // The publisher is a running wave, so this times out only if it has been descheduled.
    for (backoff<Platform> wait(100'000'000, 16'000); !log.is_published() && wait.pause();) {
    }
    log.source().after_failure(true);
  }

  LANEMALLOC_INLINE void publish() const {
    LANEMALLOC_NO_UNROLL
    for (u32 turn = 0; turn < most_turns; ++turn) {
      const u32 covered = Platform::load(&tally().unpublished, order::acquire);
      source().publish({read(&map_.header()->failed_requests), read(&tally().largest_bytes),
                        read(&tally().live_bytes)});
      if (turn == 0) Platform::store(&tally().is_published, 1U, order::release);
      if (Platform::fetch_add(&tally().unpublished, 0 - covered, order::acq_rel) == covered) return;
    }
    Platform::exchange(&tally().unpublished, 0U, order::acq_rel);
  }

  [[nodiscard]] LANEMALLOC_INLINE u64 estimate_live_bytes(const wave<Platform>& lanes) const {
    // Pairs with the release in backing::raise_top().
    const u32 top = lanes.from_leader(Platform::load(&map_.header()->top, order::acquire));
    lanes.sync();
    return live_estimate<Platform>::bytes(map_, lanes, top, (top / most_samples) + 1, false);
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
