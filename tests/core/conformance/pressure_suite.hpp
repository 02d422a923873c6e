// What the heap promises at its limit.
#pragma once

#include <lanemalloc/base/size_class.hpp>

#include "core/conformance/fixture.hpp"

namespace lanemalloc::conformance {

template <class Backend>
class pressure : public fixture<Backend> {
 protected:
  static constexpr u64 limit = Backend::tight_limit;

  // Asks for the whole limit in blocks of one size.
  auto fill(u64 bytes) {
    auto slots = this->equal_slots(limit / bytes, bytes);
    EXPECT_GT(this->take_all(slots), 0U);
    return slots;
  }

  u64 heap_bytes() { return u64{this->header().backed_pages} * detail::page_bytes; }
};
TYPED_TEST_SUITE_P(pressure);

TYPED_TEST_P(pressure, memory_freed_in_one_size_serves_every_other) {
  this->start(this->limit);
  for (const u64 bytes : {400, 1 << 20, 3000, 20000, 1024}) {
    auto slots = this->fill(bytes);
    EXPECT_GE(this->heap_bytes(), this->limit - (4 * mib) - (this->limit / 50));
    EXPECT_GE((this->held(slots) + 1) * bytes, this->heap_bytes() * 9 / 10) << bytes;
    this->free_all(slots);
  }
  auto whole = this->equal_slots(1, this->heap_bytes());
  EXPECT_EQ(this->take_all(whole), 0U);
  this->free_all(whole);
}

TYPED_TEST_P(pressure, null_comes_only_when_no_block_is_left) {
  this->start(this->limit);
  auto slots = this->fill(1024);
  EXPECT_EQ(this->held(slots) * 1024, this->heap_bytes());
  EXPECT_EQ(this->header().failed_requests, slots.size() - this->held(slots));
  this->free_all(slots);
}

TYPED_TEST_P(pressure, every_block_that_is_freed_can_be_had_again) {
  this->start(this->limit);
  auto slots = this->fill(1024);
  typename TypeParam::template array<void*> freed;
  for (u32 index = 0; index < slots.size(); index += 37) {
    if (slots[index].block != nullptr) freed.push_back(std::exchange(slots[index].block, nullptr));
  }
  this->launch(freed.size(), free_addresses{freed.data()});
  auto again = this->equal_slots(freed.size(), 1024);
  EXPECT_EQ(this->take_all(again), 0U);
  auto one_more = this->equal_slots(1, 1024);
  EXPECT_EQ(this->take_all(one_more), 1U);
  this->free_all(again);
  this->free_all(slots);
}

TYPED_TEST_P(pressure, survivors_do_not_pin_their_neighbours) {
  this->start(this->limit);
  std::vector<decltype(this->equal_slots(0, 0))> rounds;
  for (u32 round = 0; round < 8; ++round) {
    rounds.push_back(this->equal_slots(this->limit / 3 / 2048, 2048));
    ASSERT_EQ(this->take_all(rounds.back()), 0U) << round;
    this->free_all(rounds.back(), 1, 13);
  }
  for (auto& slots : rounds) this->free_all(slots);
  EXPECT_EQ(live_blocks(this->metadata()), 0U);
}

TYPED_TEST_P(pressure, a_small_request_takes_a_larger_block_before_it_fails) {
  this->start(this->limit);
  auto slots = this->fill(2048);
  this->free_all(slots, 1, 2);
  auto small = this->equal_slots(100, 48);
  EXPECT_EQ(this->take_all(small), 0U);
  this->free_all(small);
  this->free_all(slots);
}

TYPED_TEST_P(pressure, every_larger_block_serves_small_requests_from_many_waves) {
  this->start(this->limit);
  auto slots = this->fill(2048);
  this->free_all(slots, 1, 2);
  auto small = this->equal_slots(this->held(slots) * 9 / 10, 1000);
  EXPECT_EQ(this->take_all(small), 0U);
  this->free_all(small);
  this->free_all(slots);
}

TYPED_TEST_P(pressure, the_last_pages_serve_a_block_whose_slab_would_not_fit) {
  this->start(this->limit);
  this->fill(64 * kib);
  const u64 heap_bytes = this->heap_bytes();
  this->start(this->limit);
  auto most = this->equal_slots(1, heap_bytes - (640 * kib));
  ASSERT_EQ(this->take_all(most), 0U);
  auto rest = this->equal_slots(10, 15 * kib);
  EXPECT_EQ(this->take_all(rest), 0U);
  this->free_all(rest);
  this->free_all(most);
}

TYPED_TEST_P(pressure, slabs_change_class_while_lanes_trade_at_the_limit) {
  this->start(this->limit);
  const auto shelf_size = static_cast<u32>(this->limit / (8 * kib));
  EXPECT_GT(this->trade_blocks(TypeParam::threads / 2, shelf_size, 4, 13), 0U);
  auto whole = this->equal_slots(1, this->heap_bytes());
  EXPECT_EQ(this->take_all(whole), 0U);
  this->free_all(whole);
}

TYPED_TEST_P(pressure, impossible_requests_fail_and_lose_nothing) {
  this->start(this->limit);
  const u64 sizes[] = {this->limit + 1, 500 * gib, 513 * gib, u64{1} << 63, ~u64{0} - 15, ~u64{0}};
  auto slots = this->slots_of(6, [&](u32 index) { return sizes[index]; });
  EXPECT_EQ(this->take_all(slots), 6U);
  for (slot& each : slots) each.alignment = 2 * mib;
  EXPECT_EQ(this->take_all(slots, call::aligned_alloc), 6U);

  const std::vector<u64> alignments = {0, 3, 48, (64 * kib) + 16, u64{1} << 63, ~u64{0}};
  for (u32 index = 0; index < 6; ++index) slots[index] = {nullptr, 64, alignments[index]};
  EXPECT_EQ(this->take_all(slots, call::aligned_alloc), 6U);

  // Each product wraps around to a size that would fit.
  for (u32 index = 0; index < 6; ++index) {
    slots[index] = {nullptr, (u64{1} << (63 - (6 * index))) + 1, u64{2} << (6 * index)};
  }
  this->launch(6, calloc_product{slots.data()});
  EXPECT_EQ(this->held(slots), 0U);
  EXPECT_EQ(this->header().failed_requests + this->header().invalid_requests, 24U);
  EXPECT_EQ(detail::used_pages_in(this->header().page_totals), 0U);
}

TYPED_TEST_P(pressure, a_failed_realloc_keeps_the_old_block) {
  this->start(this->limit);
  auto slots = this->slots_of(4, [](u32 index) { return index % 2 == 0 ? 100 : mib; });
  ASSERT_EQ(this->take_all(slots), 0U);
  const typename TypeParam::template array<u64> sizes{this->limit, this->limit, ~u64{0}, ~u64{0}};
  this->launch(4, resize{slots.data(), sizes.data()});
  EXPECT_EQ(this->total(slots, &slot::nulls), 4U);
  EXPECT_EQ(live_blocks(this->metadata()), 4U);
  this->free_all(slots);
}

TYPED_TEST_P(pressure, shrinking_succeeds_in_a_full_heap) {
  this->start(this->limit);
  auto slots = this->fill(2048);
  slots.resize(64);
  const u64 empty = slots.size() - this->held(slots);
  const typename TypeParam::template array<u64> sizes(slots.size(), 20);
  this->launch(slots.size(), resize{slots.data(), sizes.data()});
  EXPECT_EQ(this->total(slots, &slot::nulls), empty);
  this->free_all(slots);
}

REGISTER_TYPED_TEST_SUITE_P(
    pressure, memory_freed_in_one_size_serves_every_other, null_comes_only_when_no_block_is_left,
    every_block_that_is_freed_can_be_had_again, survivors_do_not_pin_their_neighbours,
    a_small_request_takes_a_larger_block_before_it_fails,
    every_larger_block_serves_small_requests_from_many_waves,
    the_last_pages_serve_a_block_whose_slab_would_not_fit,
    slabs_change_class_while_lanes_trade_at_the_limit, impossible_requests_fail_and_lose_nothing,
    a_failed_realloc_keeps_the_old_block, shrinking_succeeds_in_a_full_heap);

}  // namespace lanemalloc::conformance
