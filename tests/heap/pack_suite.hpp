// The tests of heap::pack that hold on every device. The including file first defines, in this
// namespace, `pack_device` and `device_array<T>`.
#pragma once

#include <cstdint>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "heap/pack_rows.hpp"
#include "support/gpu.hpp"
#include "support/heaps.hpp"

namespace lanemalloc::test {

using row_lengths = std::vector<std::int64_t>;
using testing::HasSubstr;

inline row_lengths random_lengths(std::size_t rows, unsigned below) {
  std::mt19937 random(below);
  row_lengths lengths(rows);
  for (std::int64_t& length : lengths) length = static_cast<std::int64_t>(random() % below);
  return lengths;
}

inline std::vector<unsigned char> expected_values(const row_lengths& lengths,
                                                  std::size_t element_bytes) {
  std::vector<unsigned char> values;
  for (std::size_t row = 0; row < lengths.size(); ++row) {
    const std::size_t bytes = static_cast<std::size_t>(lengths[row]) * element_bytes;
    for (std::size_t at = 0; at < bytes; ++at) values.push_back(row_byte(row, at));
  }
  return values;
}

class pack : public clean_environment {
 protected:
  static constexpr unsigned char untouched = 0xee;
  static constexpr std::size_t margin = 32;

  void SetUp() override {
    if (pack_device != host_device) LANEMALLOC_SKIP_WITHOUT_GPU();
    owner.emplace(options().device(pack_device));
  }

  std::vector<void*> blocks_of(const row_lengths& lengths, std::size_t element_bytes = 1) const {
    const device_array<void*> blocks(std::vector<void*>(lengths.size()));
    make_rows(owner->ref(), device_array<std::int64_t>(lengths).get(), lengths.size(),
              element_bytes, blocks.get());
    return blocks.read();
  }

  template <class Length = std::int64_t, class Offset = std::int64_t>
  void expect_packed(const std::vector<void*>& blocks, const row_lengths& lengths,
                     std::size_t element_bytes = 1, bool frees = true) const {
    const device_array<void*> pointers(blocks);
    const device_array<Length> counts(std::vector<Length>(lengths.begin(), lengths.end()));
    const device_array<Offset> offsets(std::vector<Offset>(lengths.size() + 2, untouched));
    ragged_rows rows(reinterpret_cast<char**>(pointers.get()), counts.get(), lengths.size(),
                     offsets.get());
    rows.element_bytes = element_bytes;
    rows.frees = frees;
    std::optional<device_array<unsigned char>> values;
    const std::size_t elements = owner->pack(rows, [&](std::size_t count) {
      const std::vector<unsigned char> blank((count * element_bytes) + margin, untouched);
      return values.emplace(blank).get();
    });

    std::vector<Offset> sums(lengths.size() + 2, 0);
    std::partial_sum(lengths.begin(), lengths.end(), sums.begin() + 1);
    sums.back() = untouched;
    std::vector<unsigned char> bytes = expected_values(lengths, element_bytes);
    EXPECT_EQ(elements * element_bytes, bytes.size());
    bytes.resize(bytes.size() + margin, untouched);
    EXPECT_TRUE(offsets.read() == sums);
    EXPECT_TRUE(values && values->read() == bytes);
  }

  template <class Length = std::int64_t, class Offset = std::int64_t>
  void expect_packed_and_freed(const row_lengths& lengths, std::size_t element_bytes = 1) const {
    SCOPED_TRACE(std::to_string(lengths.size()) + " rows of elements of " +
                 std::to_string(element_bytes) + " bytes");
    expect_packed<Length, Offset>(blocks_of(lengths, element_bytes), lengths, element_bytes);
    EXPECT_EQ(owner->stats().live_blocks, 0U);
    EXPECT_EQ(owner->stats().invalid_frees, 0U);
  }

  // Also expects that nothing was freed.
  template <class Length = std::int64_t, class Offset = std::int64_t>
  std::string refusal(const std::vector<void*>& blocks, const row_lengths& lengths,
                      std::size_t element_bytes = 1) const {
    const std::uint64_t live = owner->stats().live_blocks;
    const std::string message =
        error_from([&] { expect_packed<Length, Offset>(blocks, lengths, element_bytes); });
    EXPECT_THAT(owner->verify(), testing::IsEmpty());
    EXPECT_EQ(owner->stats().live_blocks, live);
    return message;
  }

  std::optional<heap> owner;
};

TEST_F(pack, takes_any_number_of_rows) {
  for (const std::size_t rows : {0, 1, 2, 31, 33, 255, 256, 257, 512, 65'536, 65'537, 140'001}) {
    expect_packed_and_freed(random_lengths(rows, 21));
  }
}

TEST_F(pack, takes_elements_of_any_size) {
  for (const std::size_t bytes : {1, 2, 3, 4, 8, 12, 16, 40}) {
    expect_packed_and_freed(random_lengths(700, 90), bytes);
  }
}

TEST_F(pack, takes_lengths_and_offsets_of_either_width) {
  const row_lengths lengths = random_lengths(1000, 70);
  expect_packed_and_freed<std::int32_t, std::int32_t>(lengths, 4);
  expect_packed_and_freed<std::uint32_t, std::uint64_t>(lengths, 4);
  expect_packed_and_freed<std::int64_t, std::int32_t>(lengths, 4);
}

TEST_F(pack, takes_long_rows_among_many_empty_ones) {
  row_lengths lengths(20'000, 0);
  expect_packed_and_freed(lengths);
  lengths[3000] = 5;
  lengths[9000] = (5 * mib) + 3;
  lengths[9001] = 1;
  lengths[15'000] = 70'001;
  expect_packed_and_freed(lengths);
}

TEST_F(pack, may_leave_the_blocks_and_take_only_their_starts) {
  const std::vector<void*> blocks = blocks_of({100, 7, 3000});
  expect_packed(blocks, {100, 7, 3000}, 1, false);
  EXPECT_EQ(owner->stats().live_blocks, 3U);
  expect_packed(blocks, {33, 0, 17});
  EXPECT_EQ(owner->stats().live_blocks, 0U);
}

TEST_F(pack, names_the_first_row_that_is_no_live_block) {
  const row_lengths lengths(70'000, 20);
  const std::vector<void*> blocks = blocks_of(lengths);
  const heap other(options().device(pack_device));
  void* const freed = owner->malloc(5000);
  owner->free(freed);
  void* const inside = static_cast<char*>(blocks[0]) + 16;
  std::size_t row = lengths.size();
  std::vector<void*> faulty = blocks;
  for (void* const bad :
       {freed, inside, other.malloc(20), static_cast<void*>(&row), static_cast<void*>(nullptr)}) {
    row = row == lengths.size() ? row - 1 : row / 16;
    faulty[row] = bad;
    EXPECT_THAT(refusal(faulty, lengths), HasSubstr("row " + std::to_string(row) + ","));
  }
  EXPECT_THAT(refusal({freed}, {0}), HasSubstr("row 0,"));
  expect_packed(blocks, lengths);
}

TEST_F(pack, refuses_a_length_beyond_its_block) {
  const std::vector<void*> blocks = blocks_of({4, 4}, 8);
  const auto packing = [&](auto length) {
    const device_array<void*> pointers(blocks);
    const device_array<decltype(length)> lengths({4, length});
    const device_array<std::int32_t> offsets({0, 0, 0});
    return error_from([&] {
      owner->pack({reinterpret_cast<double**>(pointers.get()), lengths.get(), 2, offsets.get()},
                  [](std::size_t) { return nullptr; });
    });
  };
  EXPECT_THAT(packing(5), testing::ContainsRegex("row 1, .* a length of 5$"));
  EXPECT_THAT(packing(-1), testing::EndsWith("a length of -1"));
  EXPECT_THAT(packing(std::int64_t{1} << 32), HasSubstr("row 1,"));
  EXPECT_THAT(packing(std::int64_t{1} << 61), HasSubstr("row 1,"));
  EXPECT_THAT(packing(4), HasSubstr("the memory for the values is null"));
  expect_packed(blocks, {4, 4}, 8);
}

TEST_F(pack, holds_a_checked_heap_to_what_was_asked_for) {
  owner.emplace(options().device(pack_device).set("check", "1"));
  const std::vector<void*> blocks = blocks_of({21, 9});
  EXPECT_THAT(refusal(blocks, {21, 10}), HasSubstr("row 1,"));
  expect_packed(blocks, {21, 9});
  EXPECT_THAT(refusal(blocks, {21, 9}), HasSubstr("row 0,"));
  expect_packed_and_freed(random_lengths(1000, 50));
}

TEST_F(pack, refuses_more_elements_than_the_offsets_can_count) {
  const row_lengths lengths(5000, mib);
  const std::vector<void*> blocks(lengths.size(), owner->malloc(mib));
  EXPECT_THAT((refusal<std::int32_t, std::int32_t>(blocks, lengths)),
              HasSubstr("too many elements for offsets of 4 bytes"));
}

TEST_F(pack, frees_a_block_that_is_named_twice_only_once) {
  const device_array<void*> blocks(std::vector<void*>(2, blocks_of({2}).front()));
  const device_array<int> lengths({2, 1});
  const device_array<int> offsets({0, 0, 0});
  const device_array<unsigned char> values({0, 0, 0});
  owner->pack({reinterpret_cast<char**>(blocks.get()), lengths.get(), 2, offsets.get()},
              [&](std::size_t) { return values.get(); });
  EXPECT_THAT(values.read(), testing::ElementsAre(row_byte(0, 0), row_byte(0, 1), row_byte(0, 0)));
  EXPECT_EQ(owner->stats().live_blocks, 0U);
  EXPECT_EQ(owner->stats().invalid_frees, 1U);
}

}  // namespace lanemalloc::test
