// The conformance suite's fixture. A back end is a class with:
//
//   static constexpr u32 threads;             enough to crowd the platform
//   static constexpr u64 tight_limit;         a limit that it fills in good time
//   static constexpr bool needs_gpu;
//   template <class T> using array;           a vector that kernels can use
//   explicit Backend(u64 limit);              makes a heap
//   void launch(u32 threads, Kernel);         runs it to the end
//   detail::heap_map metadata();              readable on the host, until the next call
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <memory>
#include <utility>
#include <vector>

#include "core/conformance/kernels.hpp"
#include "diagnostics/verifier.hpp"
#include "support/gpu.hpp"

namespace lanemalloc::conformance {

constexpr u64 kib = 1024;
constexpr u64 mib = 1024 * kib;
constexpr u64 gib = 1024 * mib;

inline u64 live_blocks(detail::heap_map map) {
  u64 live = 0;
  for (u32 page = 0; page < map.header()->top; ++page) {
    if (detail::page_state(map.record(page)->state).kind() == detail::page_kind::run) ++live;
    for (const u64 word : map.record(page)->bitmap) live += detail::count_bits(word);
  }
  return live;
}

template <class Backend>
class fixture : public ::testing::Test {
 protected:
  template <class T>
  using array = typename Backend::template array<T>;

  void SetUp() override {
    if (Backend::needs_gpu) LANEMALLOC_SKIP_WITHOUT_GPU();
  }

  void start(u64 limit = 8 * gib) { backend_ = std::make_unique<Backend>(limit); }

  // Every launch must leave the heap sound.
  template <class Kernel>
  void launch(u64 threads, Kernel kernel) {
    backend_->launch(static_cast<u32>(threads), kernel);
    EXPECT_THAT(detail::find_faults(metadata()), ::testing::IsEmpty());
  }

  detail::heap_map metadata() { return backend_->metadata(); }
  const detail::control& header() { return *metadata().header(); }

  template <class Size>
  static array<slot> slots_of(u64 count, Size size_of) {
    array<slot> slots(count);
    for (u32 index = 0; index < count; ++index) slots[index].bytes = size_of(index);
    return slots;
  }
  static array<slot> equal_slots(u64 count, u64 bytes) {
    return slots_of(count, [bytes](u32) { return bytes; });
  }

  // Fills the empty slots, and returns how many stay empty.
  u64 take_all(array<slot>& slots, call how = call::malloc) {
    launch(slots.size(), take{slots.data(), how});
    expect_sound_blocks(slots);
    return slots.size() - held(slots);
  }

  // A stride with no factor in common with the count has each block freed by another thread.
  void free_all(array<slot>& slots, u32 stride = 1, u32 spared_one_in = 0) {
    const auto count = static_cast<u32>(slots.size());
    launch(count, give_up{slots.data(), count, stride, spared_one_in});
    EXPECT_EQ(total(slots, &slot::damaged), 0U);
  }

  static u64 held(const array<slot>& slots) {
    return static_cast<u64>(std::count_if(slots.begin(), slots.end(),
                                          [](const slot& each) { return each.block != nullptr; }));
  }

  static u64 total(const array<slot>& slots, u32 slot::* field) {
    u64 sum = 0;
    for (const slot& each : slots) sum += each.*field;
    return sum;
  }

  static void expect_sound_blocks(const array<slot>& slots) {
    std::vector<std::pair<u64, u64>> extents;
    for (const slot& each : slots) {
      if (each.block == nullptr) continue;
      const auto address = reinterpret_cast<u64>(each.block);
      ASSERT_EQ(address % 16, 0U);
      ASSERT_GE(each.usable, std::max<u64>(each.bytes, 1));
      extents.emplace_back(address, address + each.usable);
    }
    std::sort(extents.begin(), extents.end());
    for (std::size_t index = 1; index < extents.size(); ++index) {
      ASSERT_LE(extents[index - 1].second, extents[index].first) << "blocks overlap";
    }
  }

  // Returns how many requests failed.
  u64 trade_blocks(u32 threads, u32 shelf_size, u32 steps, u32 doublings) {
    array<slot> slots(std::max(threads, shelf_size));
    array<u64> shelf(shelf_size);
    launch(threads, trade{slots.data(), shelf.data(), shelf_size, steps, doublings, ++salt_});
    launch(shelf_size, clear_shelf{slots.data(), shelf.data()});
    EXPECT_EQ(total(slots, &slot::damaged), 0U);
    EXPECT_EQ(live_blocks(metadata()), 0U);
    EXPECT_EQ(header().invalid_frees, 0U);
    return total(slots, &slot::nulls);
  }

 private:
  std::unique_ptr<Backend> backend_;
  u32 salt_ = 0;
};

}  // namespace lanemalloc::conformance
