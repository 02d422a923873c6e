#include "diagnostics/verifier.hpp"

#include <algorithm>
#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/growth_result.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <lanemalloc/core/slabs/active_slab.hpp>
#include <map>
#include <utility>

namespace lanemalloc::detail {
namespace {

constexpr std::size_t most_faults = 20;

class verifier {
 public:
  explicit verifier(heap_map map) : map_(map), top_(map.header()->top) {}

  std::vector<std::string> run() && {
    const control& header = *map_.header();
    expect(!growth_state(header.growth_state).is_locked(), 0, "the growth lock is held");
    expect(header.failures.unpublished == 0, 0, "a wave is publishing failures");
    collect_active_slabs();

    u64 used = 0;
    for (u32 page = 0; page < top_;) {
      const u32 extent = check_page(page);
      used += extent;
      page += std::max(extent, 1U);
    }
    expect(used_pages_in(header.page_totals) == used, 0, "the count of used pages is wrong");
    expect(header.long_pages == long_pages_, 0, "the count of long runs' pages is wrong");
    expect(header.run_pages == run_pages_, 0, "the count of runs' pages is wrong");
    check_backing();
    for (const auto& [slab, reserved] : unclaimed_)
      expect(false, slab.first, "a ring slot reserves blocks of no slab");
    for (u32 page = top_; page < groups_for(top_) * pages_per_group; ++page) {
      expect(!is_idle(page), page, "a page above the top is free or decommitted");
    }
    for (u32 set = 0; set < page_set_count; ++set) check_marks(set);
    expect(header.half_free_pages == half_free_pages_, 0, "the count of half-free pages is wrong");
    return std::move(faults_);
  }

 private:
  void expect(bool holds, u32 page, const char* otherwise) {
    if (!holds && faults_.size() < most_faults) {
      faults_.push_back("page " + std::to_string(page) + ": " + otherwise);
    }
  }

  [[nodiscard]] bool contains(u32 set, u32 page) const {
    return (*map_.set_word(set, 0, page / 64) & bit_at(page)) != 0;
  }

  [[nodiscard]] bool is_idle(u32 page) const {
    return contains(free_page_set, page) || contains(decommitted_page_set, page);
  }

  void check_backing() {
    u32 backed = 0;
    u32 frontier = top_;
    for (u32 page = 0; page < top_; ++page) {
      const bool is_decommitted = contains(decommitted_page_set, page);
      expect(!is_decommitted || !contains(free_page_set, page), page,
             "a decommitted page is also free");
      backed += is_decommitted ? 0 : 1;
      if (is_decommitted) frontier = std::min(frontier, page);
    }
    expect(map_.header()->backed_pages == backed, 0, "the count of backed pages is wrong");
    expect(map_.header()->frontier == frontier, frontier, "the frontier should be here");
  }

  [[nodiscard]] u32 bits_from(u32 page, u32 first) const {
    u32 count = 0;
    for (u32 word = first / 32; word < bitmap_words; ++word) {
      const u64 skipped = word == first / 32 ? low_bits(first % 32) : 0;
      count += count_bits(map_.record(page)->bitmap[word] & ~skipped);
    }
    return count;
  }

  void collect_active_slabs() {
    for (u32 word = 0; word < cursor_id::end; ++word) {
      const cursor_id id(word);
      for (u32 slot = 0; id.exists() && slot < 1U << id.ring_bits(); ++slot) {
        const reserved_blocks idle =
            active_slab(*map_.ring_slot(id.first_slot() + slot)).unclaimed();
        if (idle.count != 0) unclaimed_[{idle.slab, id.block_class().index()}] += idle.count;
      }
    }
  }

  // Returns how many used pages begin here.
  u32 check_page(u32 first) {
    const page_state state(map_.record(first)->state);
    const bool is_slab =
        state.kind() == page_kind::slab && state.block_class().index() < size_class::count;
    if (!is_slab) expect(bits_from(first, 0) == 0, first, "a live block is outside any slab");
    if (!is_slab && state.kind() != page_kind::run) {
      expect(state.kind() != page_kind::slab, first, "a slab has no valid class");
      expect(state.kind() != page_kind::slab_tail, first, "a slab's later page has outlived it");
      expect(is_idle(first), first, "a page is neither free, decommitted nor used");
      return 0;
    }

    const u32 extent = is_slab ? state.block_class().slab_pages() : state.run_pages();
    if (extent == 0 || extent > top_ - first) {
      expect(false, first, "a slab or run does not fit the heap");
      return 0;
    }
    expect(!is_idle(first), first, "a used page is also free or decommitted");
    for (u32 page = first + 1; page < first + extent; ++page) {
      const page_state inner(map_.record(page)->state);
      expect(!is_idle(page), page, "a used page is also free or decommitted");
      expect(bits_from(page, 0) == 0, page, "a live block is outside any slab");
      expect(is_slab ? inner.word() == state.tail(page - first).word()
                     : !inner.is_in_slab() && inner.kind() != page_kind::run,
             page, "a page inside a slab or run has the wrong state");
    }
    if (is_slab) check_slab(first, state);
    if (!is_slab) run_pages_ += extent;
    if (extent > longest_short_run) long_pages_ += extent;
    return extent;
  }

  void check_slab(u32 slab, page_state state) {
    const size_class of = state.block_class();
    const auto unclaimed = unclaimed_.extract({slab, of.index()});
    expect(state.taken() == bits_from(slab, 0) + (unclaimed ? unclaimed.mapped() : 0), slab,
           "a slab's count is not its live blocks plus its reserved blocks");
    expect(state.capacity() == of.capacity() && state.block_bytes() == of.bytes(), slab,
           "a slab's shape is not that of its class");
    expect(state.taken() != 0, slab, "an empty slab was not retired");
    expect(state.taken() <= of.capacity(), slab, "a slab's count exceeds its capacity");
    expect(bits_from(slab, of.capacity()) == 0, slab, "a live block is past the slab's end");
    expect(state.taken() >= of.capacity() || contains(slab_set(of, open_slabs), slab), slab,
           "a slab with a free block is not listed");
    if (state.is_half_free()) half_free_pages_ += of.slab_pages();
    expect(!state.is_half_free() || contains(slab_set(of, half_free_slabs), slab), slab,
           "a half-free slab is not on the half-free list");
  }

  void check_marks(u32 set) {
    u32 words = groups_for(top_);
    for (u32 level = 0; level + 1 < page_set_levels; ++level, words = (words + 63) / 64) {
      for (u32 index = 0; index < words; ++index) {
        expect(*map_.set_word(set, level, index) == 0 ||
                   (*map_.set_word(set, level + 1, index / 64) & bit_at(index)) != 0,
               index << (6 * (level + 1)), "members of a page set cannot be found from its root");
      }
    }
  }

  heap_map map_;
  u32 top_;
  u32 long_pages_ = 0;
  u32 run_pages_ = 0;
  u32 half_free_pages_ = 0;
  std::map<std::pair<u32, u32>, u32> unclaimed_;  // blocks, by slab and class
  std::vector<std::string> faults_;
};

}  // namespace

std::vector<std::string> find_faults(heap_map map) { return verifier(map).run(); }

}  // namespace lanemalloc::detail
