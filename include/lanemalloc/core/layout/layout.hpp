// Where everything in a heap is. One pointer, `base`, locates it all:
//
//     ... | group 2 | group 1 | control | page 0 | page 1 | ...
//                                       ^ base, aligned to a page
//
// Pages grow upward and their metadata grows downward. A zeroed control block is an empty heap with
// no pages. Groups may hold anything when they are mapped: the device clears them before use.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/cursor_id.hpp>
#include <lanemalloc/core/layout/report.hpp>

namespace lanemalloc::detail {

constexpr u32 max_pages = 1U << 23;  // 512 GiB
constexpr u32 pages_per_group = 64;
// A run of more pages is long, and is kept apart from the rest (core/pages/placement.hpp).
constexpr u32 longest_short_run = 64;

// Page sets (core/pages/page_set.hpp): free pages, decommitted pages, and two slab lists per class.
constexpr u32 page_set_count = 2 + (2 * size_class::count);
constexpr u32 page_set_levels = 4;
constexpr u32 free_page_set = 0;
constexpr u32 decommitted_page_set = 1;
constexpr u32 open_slabs = 0;       // with any free block
constexpr u32 half_free_slabs = 1;  // at least half free

LANEMALLOC_INLINE constexpr u32 slab_set(size_class of, u32 list) {
  return 2 + (list * size_class::count) + of.index();
}

// An empty slab may be cached only if it begins below this page (core/slabs/empty_slab_cache.hpp).
constexpr u32 cache_pages = 512;

constexpr u32 bitmap_words = max_blocks_per_slab / 32;

// The state and the first 192 bits of a slab's bitmap share one 32-byte sector.
struct alignas(32) page_record {
  u64 state;  // a page_state
  // In the first page of a slab, a set bit is a live block. Everywhere else all bits are clear.
  u32 bitmap[bitmap_words];
};

struct alignas(line_bytes) page_group {
  page_record records[pages_per_group];
  // A set's word of level n is kept in the first of the 64^n groups that it covers.
  u64 set_words[page_set_count * page_set_levels];
};

// A size class's ticket counter. Each slab's worth of tickets is a round.
struct alignas(cursor_bytes) cursor {
  u64 tickets;
  u32 reclaimed_rounds;  // earlier rounds have no reserved blocks left, unless `has_reposted`
  u32 claimed_rounds;    // no round from this one on has a cached slab
  u32 has_reposted;      // a round got a second active slab, which idle reclaim may have missed
  u32 is_admitted;       // see core/slabs/local_quota.hpp
};

// How many rounds have been opened. A round has 2^32 units of a cursor's tickets.
LANEMALLOC_INLINE constexpr u32 rounds_in(u64 tickets) {
  return static_cast<u32>((tickets + 0xffffffff) >> 32);
}

// See core/debug/failure_log.hpp.
struct failure_tally {
  u64 largest_bytes;
  u64 live_bytes;
  u32 unpublished;
  u32 is_published;
};

struct quarantine_rings;
struct site_table;

struct alignas(line_bytes) stripe_gap {
  unsigned char unused[stripe_bytes];
};

struct control {
  page_group first_group;  // has the roots of the page sets, so even an empty heap needs it

  // Pages below `top` have initialised metadata. It never falls. See core/pages/backing.hpp.
  alignas(line_bytes) u32 top;
  u32 backed_pages;      // pages below `top` that are not decommitted
  u32 frontier;          // the first decommitted page, or else `top`
  u32 ceiling_pages;     // the most that `backed_pages` could be, when the source was last asked
  u32 long_pages;        // in long runs
  u32 long_requests;     // how many have been asked for, until that is many
  u32 peak_pages;        // the most that have been in use at once
  u32 hint_mark;         // see core/pages/page_counts.hpp
  u32 admitted_cursors;  // see core/slabs/local_quota.hpp

  // See core/pages/page_budget.hpp.
  u32 budget_complement;
  u32 peak_live_pages;  // the host starts it at the pages that it has mapped
  u32 trend;
  u32 trend_launch;
  u32 peak_before_launch;

  // See core/pages/page_pool.hpp and core/pages/page_counts.hpp.
  stripe_gap before_used;
  u64 page_totals;  // | ever freed, which wraps: 32 | used: 32 |
  stripe_gap before_hole;
  u32 hole_complement;
  stripe_gap before_used_at_free;
  u32 used_at_free;      // the used pages, when room was last made
  u32 used_at_run_free;  // see core/pages/page_budget.hpp

  stripe_gap before_half_free;
  u32 half_free_pages;  // in the slabs that are at least half free
  stripe_gap before_runs;
  u32 run_pages;  // in runs of any length

  // See core/heap_growth.hpp.
  stripe_gap before_growth;
  u64 growth_state;
  u64 uncleared_chunks;                      // see core/pages/metadata_clearing.hpp
  alignas(line_bytes) u64 waiting_bytes[2];  // see core/pages/waiting_demand.hpp
  u32 cleared_chunks;

  alignas(line_bytes) u64 failed_requests;
  failure_tally failures;
  u64 invalid_requests;
  u64 invalid_frees;
  u64 damaged_blocks;
  u64 errors[heap_error_kind_count];
  quarantine_rings* quarantine;  // null unless the heap is checked; the host writes it once
  site_table* sites;             // null unless the heap is tracked; only the host writes it

  // Belongs to the page source.
  alignas(line_bytes) unsigned char source_state[line_bytes];

  // These two come last: see heap_map.
  alignas(line_bytes) cursor cursors[cursor_places];
  u64 active_slabs[ring_slot_count];
};

LANEMALLOC_INLINE constexpr u32 used_pages_in(u64 page_totals) {
  return static_cast<u32>(page_totals);
}

LANEMALLOC_INLINE constexpr u32 groups_for(u32 pages) {
  return pages == 0 ? 1 : (pages + pages_per_group - 1) / pages_per_group;
}

// How many bytes below `base` a heap of `pages` pages needs.
LANEMALLOC_INLINE constexpr u64 metadata_bytes(u32 pages) {
  return sizeof(control) + (u64{groups_for(pages) - 1} * sizeof(page_group));
}

// Cards map 2 MiB at a time, and the 16 MiB that a heap starts with should spend only that much.
static_assert(metadata_bytes((14U << 20) / page_bytes) <= 2U << 20);

// Computes addresses, so the host can use it on a device's `base`.
class heap_map {
 public:
  LANEMALLOC_INLINE explicit heap_map(void* base) : base_(static_cast<unsigned char*>(base)) {}

  [[nodiscard]] LANEMALLOC_INLINE control* header() const {
    return reinterpret_cast<control*>(base_) - 1;
  }
  [[nodiscard]] LANEMALLOC_INLINE page_group* group(u32 index) const {
    return reinterpret_cast<page_group*>(header()) - index;
  }
  [[nodiscard]] LANEMALLOC_INLINE page_record* record(u32 page) const {
    return at<page_record>(record_place(page));
  }
  [[nodiscard]] LANEMALLOC_INLINE u32* bitmap_word(u32 page, u32 index) const {
    return at<u32>(record_place(page) + words_in<u64> + index);
  }
  [[nodiscard]] LANEMALLOC_INLINE u64* set_word(u32 set, u32 level, u32 index) const {
    return at<u64>((pages_per_group * words_in<page_record>)+(
        opaque((set * page_set_levels) + level) * words_in<u64>)-(opaque(index << (6 * level)) *
                                                                  words_in<page_group>));
  }
  [[nodiscard]] LANEMALLOC_INLINE cursor* cursor_at(u32 place) const {
    constexpr u32 first = words_in<control> - words_in<decltype(control::active_slabs)> -
                          words_in<decltype(control::cursors)>;
    return at<cursor>(first + (place * words_in<cursor>));
  }
  [[nodiscard]] LANEMALLOC_INLINE u64* ring_slot(u32 index) const {
    constexpr u32 first = words_in<control> - words_in<decltype(control::active_slabs)>;
    return at<u64>(first + (index * words_in<u64>));
  }
  [[nodiscard]] LANEMALLOC_INLINE unsigned char* page(u32 index) const {
    return base_ + (u64{index} * page_bytes);
  }
  // The only member that reads the heap's memory.
  [[nodiscard]] LANEMALLOC_INLINE bool is_checked() const {
    return header()->quarantine != nullptr;
  }
  // Identifies the heap. Two heaps never share a key, since a control block is over a mebibyte.
  [[nodiscard]] LANEMALLOC_INLINE u32 key() const {
    return static_cast<u32>(reinterpret_cast<u64>(base_) >> 20);
  }
  // Wraps around to a huge value for an address below `base`.
  [[nodiscard]] LANEMALLOC_INLINE u64 offset_of(const void* address) const {
    return reinterpret_cast<u64>(address) - reinterpret_cast<u64>(base_);
  }

 private:
  // Metadata is addressed by a signed count of 32-bit words from the control block. That reaches
  // every group, and spares a GPU the registers and instructions of 64-bit arithmetic.
  template <class T>
  static constexpr u32 words_in = sizeof(T) / 4;
  static_assert(metadata_bytes(max_pages) / sizeof(u32) < u64{1} << 31);

  LANEMALLOC_INLINE static u32 record_place(u32 page) {
    constexpr u32 step = words_in<page_group> + (pages_per_group * words_in<page_record>);
    return (page * words_in<page_record>)-(page / pages_per_group * step);
  }
  template <class T>
  [[nodiscard]] LANEMALLOC_INLINE T* at(u32 place) const {
    return reinterpret_cast<T*>(reinterpret_cast<u32*>(base_) +
                                static_cast<i32>(place - words_in<control>));
  }

  unsigned char* base_;
};

// Names a heap in device code: `base` and two flags, or else null. A plain heap therefore pays for
// checks and for the tracking of sites with one branch and no load.
class heap_handle {
 public:
  static constexpr u32 checked = 1;
  static constexpr u32 tracked = 2;

  LANEMALLOC_INLINE explicit heap_handle(void* handle) : word_(reinterpret_cast<u64>(handle)) {}

  [[nodiscard]] LANEMALLOC_INLINE bool is_null() const { return word_ == 0; }
  [[nodiscard]] LANEMALLOC_INLINE bool is_checked() const { return (flags() & checked) != 0; }
  [[nodiscard]] LANEMALLOC_INLINE bool is_tracked() const { return (flags() & tracked) != 0; }
  [[nodiscard]] LANEMALLOC_INLINE bool is_plain() const { return all_of(!is_null(), flags() == 0); }
  // For whoever records the sites of its own calls.
  [[nodiscard]] LANEMALLOC_INLINE heap_handle untracked() const {
    return heap_handle(reinterpret_cast<void*>(word_ & ~u64{tracked}));
  }
  [[nodiscard]] LANEMALLOC_INLINE heap_map map() const {
    return heap_map(reinterpret_cast<void*>(word_ - flags()));
  }
  // map() without the extra registers. Unless the heap is plain, only key() of the result is valid.
  [[nodiscard]] LANEMALLOC_INLINE heap_map unchecked_map() const {
    return heap_map(reinterpret_cast<void*>(word_));
  }

 private:
  [[nodiscard]] LANEMALLOC_INLINE u32 flags() const {
    return static_cast<u32>(word_) & (checked | tracked);
  }

  u64 word_;
};

}  // namespace lanemalloc::detail
