// What each function promises while there is memory.
#pragma once

#include <lanemalloc/base/size_class.hpp>

#include "core/conformance/fixture.hpp"

namespace lanemalloc::conformance {

template <class Backend>
class blocks : public fixture<Backend> {};
TYPED_TEST_SUITE_P(blocks);

TYPED_TEST_P(blocks, of_one_size_are_distinct_and_keep_their_contents) {
  this->start();
  for (const u64 bytes : {0, 16, 400, 3000, 4096}) {
    auto slots = this->equal_slots(TypeParam::threads + 5, bytes);
    EXPECT_EQ(this->take_all(slots), 0U) << bytes;
    EXPECT_EQ(live_blocks(this->metadata()), slots.size());
    this->free_all(slots);
    EXPECT_EQ(live_blocks(this->metadata()), 0U);
  }
}

TYPED_TEST_P(blocks, of_mixed_sizes_are_freed_by_other_threads) {
  this->start();
  for (u32 round = 0; round < 3; ++round) {
    auto slots = this->slots_of(TypeParam::threads, [round](u32 index) {
      detail::rng random = rng_for(index, round);
      return any_size(random, index % 256 == 0 ? 17 : 9);
    });
    EXPECT_EQ(this->take_all(slots), 0U);
    this->free_all(slots, 40503);
    EXPECT_EQ(live_blocks(this->metadata()), 0U);
  }
}

TYPED_TEST_P(blocks, leave_some_slabs_cached_and_no_more_than_the_bound) {
  this->start();
  const auto pages_left_by = [&](u32 count) {
    auto slots = this->equal_slots(count, 20 * kib);
    EXPECT_EQ(this->take_all(slots), 0U);
    this->free_all(slots);
    return detail::used_pages_in(this->header().page_totals);
  };
  EXPECT_GT(pages_left_by(1024), detail::size_class::of(20 * kib).slab_pages());
  EXPECT_LT(pages_left_by(8192), detail::cache_pages + (2 * detail::max_slab_pages));
}

TYPED_TEST_P(blocks, on_each_side_of_every_class_boundary_fit_closely) {
  this->start();
  auto slots = this->slots_of(detail::size_class::count * 3, [](u32 index) {
    return detail::size_class(index / 3).bytes() + (index % 3) - 1;
  });
  EXPECT_EQ(this->take_all(slots), 0U);
  for (const slot& each : slots) EXPECT_LE(each.usable, each.bytes + 16 + (each.bytes / 8));
  this->free_all(slots);
}

TYPED_TEST_P(blocks, can_be_larger_than_four_gibibytes) {
  this->start();
  auto slots = this->equal_slots(1, (4 * gib) + 12345);
  EXPECT_EQ(this->take_all(slots), 0U);
  this->free_all(slots);
  EXPECT_EQ(detail::used_pages_in(this->header().page_totals), 0U);
}

TYPED_TEST_P(blocks, pass_between_divergent_lanes_within_a_kernel) {
  this->start();
  EXPECT_EQ(this->trade_blocks(TypeParam::threads / 2, TypeParam::threads / 4, 6, 8), 0U);
  EXPECT_EQ(this->trade_blocks(TypeParam::threads / 16, 7, 4, 15), 0U);
}

TYPED_TEST_P(blocks, from_calloc_are_zero_in_used_memory) {
  this->start();
  auto slots = this->slots_of(TypeParam::threads / 4, [](u32 index) {
    detail::rng random = rng_for(index, 1);
    return 4 * any_size(random, index % 64 == 0 ? 14 : 6);
  });
  for (slot& each : slots) each.alignment = 4;
  for (const call how : {call::malloc, call::calloc, call::calloc}) {
    EXPECT_EQ(this->take_all(slots, how), 0U);
    this->free_all(slots);
  }
}

TYPED_TEST_P(blocks, are_aligned_to_any_power_of_two) {
  this->start();
  auto slots = this->slots_of(23 * 8, [](u32 index) { return (index % 8 * 7) << (index % 8 * 2); });
  for (u32 index = 0; index < slots.size(); ++index) slots[index].alignment = u64{1} << (index / 8);
  EXPECT_EQ(this->take_all(slots, call::aligned_alloc), 0U);
  for (const slot& each : slots) {
    EXPECT_EQ(reinterpret_cast<u64>(each.block) % each.alignment, 0U) << each.alignment;
    EXPECT_LE(each.usable, each.bytes + (each.bytes / 8) + (64 * kib));
  }
  this->free_all(slots);
  EXPECT_EQ(live_blocks(this->metadata()), 0U);
}

TYPED_TEST_P(blocks, keep_their_contents_through_realloc) {
  this->start();
  auto slots = this->equal_slots(TypeParam::threads / 8, 0);
  typename TypeParam::template array<u64> sizes(slots.size());
  for (u32 round = 0; round < 5; ++round) {
    for (u32 index = 0; index < sizes.size(); ++index) {
      detail::rng random = rng_for(index, round);
      sizes[index] = any_size(random, index % 16 == 0 ? 16 : 8) - 1;
    }
    this->launch(slots.size(), resize{slots.data(), sizes.data()});
    this->expect_sound_blocks(slots);
    EXPECT_EQ(live_blocks(this->metadata()), slots.size());
  }
  EXPECT_EQ(this->total(slots, &slot::nulls), 0U);
  this->free_all(slots);
}

TYPED_TEST_P(blocks, are_reallocated_in_place_where_they_can_be) {
  this->start();
  typename TypeParam::template array<u64> size(1);
  for (const auto& sizes : {std::vector<u64>{4 * mib, mib, 3 * mib, 100 * kib, 4 * mib},
                            std::vector<u64>{1000, 1024, 600, 16, 0}, std::vector<u64>{32, 16}}) {
    auto slots = this->equal_slots(1, sizes.front());
    ASSERT_EQ(this->take_all(slots), 0U);
    const void* const first = slots[0].block;
    for (const u64 bytes : sizes) {
      size[0] = bytes;
      this->launch(1, resize{slots.data(), size.data()});
      EXPECT_EQ(slots[0].block, first) << bytes;
      EXPECT_LT(slots[0].usable, bytes + (64 * kib));
    }
    this->free_all(slots);
  }
}

TYPED_TEST_P(blocks, are_unharmed_by_frees_of_other_addresses) {
  this->start();
  auto slots = this->slots_of(64, [](u32 index) { return index % 2 == 0 ? 3000 : mib; });
  ASSERT_EQ(this->take_all(slots), 0U);
  typename TypeParam::template array<void*> addresses;
  for (const slot& each : slots) {
    auto* const block = static_cast<char*>(each.block);
    for (const u64 offset : {u64{1}, u64{16}, (64 * kib) + 16, 7 * gib, 0 - gib}) {
      addresses.push_back(reinterpret_cast<void*>(reinterpret_cast<u64>(block) + offset));
    }
  }
  addresses.push_back(slots.data());
  this->launch(addresses.size(), free_addresses{addresses.data()});
  EXPECT_EQ(this->header().invalid_frees, addresses.size());
  EXPECT_EQ(live_blocks(this->metadata()), slots.size());
  this->free_all(slots);
}

TYPED_TEST_P(blocks, are_freed_once_by_lanes_that_free_them_together) {
  this->start();
  auto slots = this->slots_of(96, [](u32 index) { return index < 80 ? 48 : mib; });
  ASSERT_EQ(this->take_all(slots), 0U);
  typename TypeParam::template array<void*> addresses;
  for (const slot& each : slots) addresses.insert(addresses.end(), 3, each.block);
  this->launch(addresses.size(), free_addresses{addresses.data()});
  EXPECT_EQ(this->header().invalid_frees, 2 * slots.size());
  EXPECT_EQ(live_blocks(this->metadata()), 0U);
}

REGISTER_TYPED_TEST_SUITE_P(
    blocks, of_one_size_are_distinct_and_keep_their_contents,
    of_mixed_sizes_are_freed_by_other_threads, leave_some_slabs_cached_and_no_more_than_the_bound,
    on_each_side_of_every_class_boundary_fit_closely, can_be_larger_than_four_gibibytes,
    pass_between_divergent_lanes_within_a_kernel, from_calloc_are_zero_in_used_memory,
    are_aligned_to_any_power_of_two, keep_their_contents_through_realloc,
    are_reallocated_in_place_where_they_can_be, are_unharmed_by_frees_of_other_addresses,
    are_freed_once_by_lanes_that_free_them_together);

}  // namespace lanemalloc::conformance
