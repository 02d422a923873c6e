// Holds a heap's size to a little more than the peak of its live memory.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/pages/live_estimate.hpp>
#include <lanemalloc/core/pages/page_counts.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// That peak is estimated each time the heap grows. It counts cached slabs, since no choice of slab
// would save them. A heap grows in small steps beyond most_ahead(), and one that comes near that
// gets a *budget* of a little less than it uses. Above it, partly used slabs and the lowest holes
// are filled first. This is slower, so no heap has a budget until it needs one.
//
// The estimate is two growths old by the time that it counts. So a kernel that frees as it fills
// the heap would wait for many small steps, and is allowed more until it ends.
//
// These are hints, and order nothing.
template <class Platform>
class page_budget {
 public:
  LANEMALLOC_INLINE explicit page_budget(heap_map map) : map_(map) {}

  // For the wave that has grown the heap, with requests for `demand` pages waiting.
  LANEMALLOC_INLINE static void review(const heap_map& map, const wave<Platform>& lanes,
                                       const u32& old_top, const u32& old_backed,
                                       const u32& demand) {
    const u32 stride = max_of(old_top / most_samples, least_stride);
    const u64 bytes = live_estimate<Platform>::bytes(map, lanes, old_top, stride, true);
    if (lanes.leads()) set(map, static_cast<u32>(bytes / page_bytes), old_backed, demand);
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 pages() const {
    return ~Platform::peek(&map_.header()->budget_complement);
  }

  // The pages in use while runs come and go. A heap that has only been filled since has few.
  [[nodiscard]] LANEMALLOC_INLINE u32 used_in_run_churn() const {
    return min_of(page_counts<Platform>(map_).used(), read(map_.header()->used_at_run_free));
  }
  // Whether that is over half of a budget. Holes that are too short are then what wastes memory.
  [[nodiscard]] LANEMALLOC_OUTLINE static bool has_run_churn(heap_map map) {
    return page_budget(map).used_in_run_churn() > ~read(map.header()->budget_complement) / 2;
  }
  LANEMALLOC_INLINE void note_freed_run() const {
    write(map_.header()->used_at_run_free, page_counts<Platform>(map_).used());
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 most_ahead() const {
    const control& header = *map_.header();
    const bool is_filling = all_of(is_this_launch(header), read(header.trend) == filling);
    const u32 peak = read(header.peak_live_pages);
    return peak + (is_filling ? (peak / 2) + (2 * allowance) : (peak / 3) + allowance);
  }

 private:
  static constexpr u32 allowance = (96U << 20) / page_bytes;
  static constexpr u32 most_samples = 256;
  static constexpr u32 least_stride = 32;

  // How the heap was when it last grew, during `trend_launch`.
  static constexpr u32 compact = 0;
  static constexpr u32 sparse = 1;   // over an eighth of it was free
  static constexpr u32 filling = 2;  // sparse twice in a row, while most of its peak was made

  LANEMALLOC_INLINE static u32 read(const u32& word) {
    return Platform::load(&word, order::relaxed);
  }
  LANEMALLOC_INLINE static void write(u32& word, u32 value) {
    Platform::store(&word, value, order::relaxed);
  }

  LANEMALLOC_INLINE static bool is_this_launch(const control& header) {
    const u32 launch = read(header.trend_launch);
    return all_of(launch != 0, launch == Platform::launch());
  }

  LANEMALLOC_INLINE static void note_trend(control& header, bool is_sparse, u32 old_peak,
                                           u32 peak) {
    u32 now = is_sparse ? sparse : compact;
    if (!is_this_launch(header)) {
      write(header.trend_launch, Platform::launch());
      write(header.peak_before_launch, old_peak);
    } else if (read(header.trend) == filling ||
               all_of(is_sparse, read(header.trend) == sparse, peak > old_peak + (old_peak / 16),
                      peak / 2 > read(header.peak_before_launch))) {
      now = filling;
    }
    write(header.trend, now);
  }

  LANEMALLOC_OUTLINE static void set(heap_map map, u32 live, u32 old_backed, u32 demand) {
    control& header = *map.header();
    // Demand that was refused is not live.
    const u32 served = min_of(live + demand, page_counts<Platform>(map).backed());
    const u32 old_peak = Platform::fetch_max(&header.peak_live_pages, served, order::relaxed);
    const u32 peak = max_of(old_peak, served);
    // A kernel that filled the heap was allowed more, so one growth after it proves nothing.
    const bool has_filled = all_of(read(header.trend) == filling, !is_this_launch(header));
    note_trend(header, live < old_backed / 8 * 7, old_peak, peak);
    const u32 used = min_of(page_counts<Platform>(map).used(), old_backed);
    // It takes a few small steps for a budget to tell.
    const u32 margin = min_of(old_backed / 8, (old_backed / 32) + (allowance / 3));
    const bool needs_budget = !has_filled && old_backed + margin > page_budget(map).most_ahead();
    write(header.budget_complement, needs_budget ? ~max_of(peak, used / 8 * 7) : 0);
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
