// The arithmetic that the allocator rests on, against the plain way to compute it.
#include <gtest/gtest.h>

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/division.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <lanemalloc/core/slabs/active_slab.hpp>
#include <set>
#include <vector>

namespace lanemalloc::detail {
namespace {

std::vector<size_class> slab_classes() {
  std::vector<size_class> classes;
  for (u32 index = 0; index < size_class::count; ++index) {
    if (size_class(index).has_slabs()) classes.emplace_back(index);
  }
  return classes;
}

// Every single run of bits, and random words that are sparse, even and dense.
std::vector<u64> sample_words() {
  std::vector<u64> words{0};
  for (u32 first = 0; first < 64; ++first) {
    for (u32 length = 1; first + length <= 64; ++length) words.push_back(low_bits(length) << first);
  }
  rng source(1);
  const auto random = [&source] {
    const u64 high = source.below(~0U);
    return (high << 32) | source.below(~0U);
  };
  for (u32 round = 0; round < 300; ++round) {
    const u64 a = random();
    const u64 b = random();
    const u64 c = random();
    words.insert(words.end(), {a & b & c, a, a | b | c});
  }
  return words;
}

TEST(size_classes, every_size_gets_the_smallest_class_that_fits) {
  u32 smallest = 0;
  for (u32 bytes = 1; bytes <= size_class::max_bytes; ++bytes) {
    if (size_class(smallest).bytes() < bytes) ++smallest;
    ASSERT_GE(size_class(smallest).bytes(), bytes);
    ASSERT_EQ(size_class::of(bytes).index(), smallest) << bytes;
  }
  EXPECT_EQ(smallest, size_class::count - 1);
  EXPECT_EQ(size_class(smallest).bytes(), size_class::max_bytes);
}

TEST(size_classes, a_slab_wastes_under_4_percent_and_nothing_above_8_kib) {
  for (const size_class of : slab_classes()) {
    const u32 slab_bytes = of.slab_pages() * page_bytes;
    const u32 waste = slab_bytes % of.bytes();
    EXPECT_LT(100 * waste, 4 * slab_bytes) << of.bytes();
    EXPECT_TRUE(of.bytes() <= 8192 || waste == 0) << of.bytes();
  }
}

TEST(size_classes, capacity_is_the_true_quotient_from_2_to_4096) {
  for (const size_class of : slab_classes()) {
    EXPECT_EQ(of.capacity(), of.slab_pages() * page_bytes / of.bytes()) << of.bytes();
    EXPECT_GE(of.capacity(), 2U) << of.bytes();
    EXPECT_LE(of.capacity(), 4096U) << of.bytes();
  }
}

// aligned_alloc relies on this.
TEST(size_classes, a_multiple_of_a_power_of_two_gets_a_class_that_is_one_too) {
  for (u32 unit = 1; unit <= size_class::max_bytes; unit *= 2) {
    for (u32 bytes = unit; bytes <= size_class::max_bytes; bytes += unit) {
      ASSERT_EQ(size_class::of(bytes).bytes() % unit, 0U) << bytes << " in units of " << unit;
    }
  }
}

// A walk over a bitmap in strides of 53 words would otherwise miss some of them.
TEST(size_classes, no_bitmap_has_a_multiple_of_53_words) {
  for (const size_class of : slab_classes()) {
    EXPECT_NE((of.capacity() + 31) / 32 % 53, 0U) << of.bytes();
  }
}

template <class Word>
void expect_selects_each_bit(Word word) {
  u32 rank = 0;
  for (u32 index = 0; index < 8 * sizeof(Word); ++index) {
    if ((word & bit_at(index)) == 0) continue;
    ASSERT_EQ(select_bit(word, rank), index) << "rank " << rank << " of " << word;
    ++rank;
  }
}

TEST(bits, select_bit_finds_the_bit_of_each_rank) {
  for (const u64 word : sample_words()) {
    ASSERT_NO_FATAL_FAILURE(expect_selects_each_bit(word));
    ASSERT_NO_FATAL_FAILURE(expect_selects_each_bit(static_cast<u32>(word)));
  }
}

TEST(bits, run_starts_marks_where_each_run_begins) {
  for (const u64 word : sample_words()) {
    u64 expected = word;
    for (u32 length = 1; length <= 64; ++length) {
      expected &= word >> (length - 1);
      ASSERT_EQ(run_starts(word, length), expected) << "length " << length << " in " << word;
    }
  }
}

// The quotient never falls as the dividend rises, so both sides of each step prove the rest.
void expect_exact_quotients(u32 divisor) {
  constexpr u32 largest = 1U << 20;
  ASSERT_EQ(small_quotient(0, divisor), 0U) << divisor;
  for (u32 step = divisor; step <= largest; step += divisor) {
    ASSERT_EQ(small_quotient(step - 1, divisor), (step / divisor) - 1) << step << " / " << divisor;
    ASSERT_EQ(small_quotient(step, divisor), step / divisor) << step << " / " << divisor;
  }
  ASSERT_EQ(small_quotient(largest, divisor), largest / divisor) << divisor;
}

TEST(division, small_quotient_is_exact_up_to_2_to_20) {
  for (u32 divisor = 1; divisor <= 128; ++divisor) expect_exact_quotients(divisor);
  for (const size_class of : slab_classes()) expect_exact_quotients(of.bytes());
}

TEST(division, shares_add_up_to_2_to_32_or_slightly_less) {
  constexpr u64 whole = u64{1} << 32;
  for (u32 parts = 2; parts <= max_blocks_per_slab; ++parts) {
    const u64 sum = u64{share_of_2_to_32(parts)} * parts;
    ASSERT_LE(sum, whole) << parts;
    ASSERT_EQ(sum == whole, is_power_of_two(parts)) << parts;
    // Or a round would have room for more than one ticket beyond its blocks.
    ASSERT_LT(whole - sum, share_of_2_to_32(parts)) << parts;
    ASSERT_LT(whole - sum, 2048 + parts) << parts;
  }
}

constexpr u32 laps = 128;

void expect_fields_kept(reserved_blocks reserved, u32 lap) {
  for (const u32 asked : {0U, 1U, (1U << 20) - 1}) {
    const bool leads_on = asked == 1;
    const active_slab made(active_slab(reserved, lap, leads_on).word() +
                           active_slab::asking(asked));
    EXPECT_EQ(made.leads_on(), leads_on);
    EXPECT_EQ(made.slab(), reserved.slab);
    EXPECT_EQ(made.reserved(), reserved.count);
    EXPECT_EQ(made.lap(), lap % laps);
    EXPECT_EQ(made.asked(), asked);
  }
}

TEST(active_slabs, fields_keep_apart_at_their_extremes) {
  for (const u32 slab : {0U, 1U, max_pages - 1}) {
    for (const u32 reserved : {0U, 1U, max_blocks_per_slab}) {
      for (const u32 lap : {0U, 1U, laps - 1, laps, ~0U}) expect_fields_kept({slab, reserved}, lap);
    }
  }
}

TEST(page_states, a_threshold_is_crossed_when_a_slab_has_to_be_listed_or_retired) {
  for (const size_class of : slab_classes()) {
    for (u32 gone = 0; gone < of.capacity(); ++gone) {
      const page_state before = page_state::full_slab(of, gone).less(gone);
      for (const u32 count : {1U, (before.taken() + 1) / 2, before.taken()}) {
        const page_state after = before.less(count);
        ASSERT_EQ(
            before.crosses_threshold(count),
            before.is_full() || after.is_half_free() != before.is_half_free() || after.taken() == 0)
            << count << " of " << before.taken() << " of " << of.capacity();
      }
    }
  }
}

TEST(heap_maps, reach_the_metadata_of_the_largest_heap) {
  const heap_map map(reinterpret_cast<void*>(u64{1} << 40));
  for (const u32 page : {0U, 63U, 64U, (max_pages / 2) + 77, max_pages - 1}) {
    page_group* const group = map.group(page / pages_per_group);
    EXPECT_EQ(map.record(page), &group->records[page % pages_per_group]);
    EXPECT_EQ(map.bitmap_word(page, bitmap_words - 1), &map.record(page)->bitmap[bitmap_words - 1]);
    EXPECT_EQ(map.set_word(page_set_count - 1, 0, page / pages_per_group),
              &group->set_words[u64{page_set_count - 1} * page_set_levels]);
  }
}

TEST(cursors, each_have_a_place_and_a_ring_of_their_own) {
  std::set<u32> places;
  std::vector<bool> is_owned(ring_slot_count);
  for (u32 word = 0; word < cursor_id::end; ++word) {
    const cursor_id id(word);
    if (!id.exists()) continue;
    EXPECT_TRUE(places.insert(id.place()).second) << word;
    const u32 end = id.first_slot() + (1U << id.ring_bits());
    ASSERT_LE(end, ring_slot_count) << word;
    for (u32 slot = id.first_slot(); slot < end; ++slot) {
      ASSERT_FALSE(is_owned[slot]) << word;
      is_owned[slot] = true;
    }
  }
  EXPECT_GE(places.size(), size_class::count);
  EXPECT_LT(*places.rbegin(), cursor_places);
}

TEST(active_slabs, asking_uses_up_the_reserved_blocks_and_no_more) {
  EXPECT_EQ(active_slab().unclaimed().count, 0U);
  for (u32 asked = 0; asked <= 20; ++asked) {
    const reserved_blocks left =
        active_slab(active_slab({7, 10}, 3).word() + active_slab::asking(asked)).unclaimed();
    EXPECT_EQ(left.slab, 7U);
    EXPECT_EQ(left.count, asked < 10 ? 10 - asked : 0);
  }
}

TEST(active_slabs, laps_keep_their_order_across_the_wrap) {
  for (u32 lap = 0; lap < 3 * laps; ++lap) {
    const active_slab made({1, 1}, lap);
    ASSERT_FALSE(made.is_before(lap)) << lap;
    for (u32 distance = 1; distance < laps / 2; ++distance) {
      ASSERT_TRUE(made.is_before(lap + distance)) << lap << " + " << distance;
      ASSERT_FALSE(made.is_before(lap - distance)) << lap << " - " << distance;
    }
  }
}

}  // namespace
}  // namespace lanemalloc::detail
