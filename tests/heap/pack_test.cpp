// heap::pack on the CPU, and its kernels' steps on grids that the CPU heap does not use.
#include <array>
#include <barrier>
#include <lanemalloc/heap.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "heap/pack_rows.hpp"
#include "heap/pack_task.hpp"

namespace lanemalloc::test {

constexpr int pack_device = host_device;

template <class T>
class device_array {
 public:
  explicit device_array(std::vector<T> values) : values_(std::move(values)) {}

  T* get() const { return values_.data(); }
  std::vector<T> read() const { return values_; }

 private:
  mutable std::vector<T> values_;
};

void make_rows(heap_ref heap, const std::int64_t* lengths, std::size_t rows,
               std::size_t element_bytes, void** blocks, void* /*stream*/) {
  for (std::size_t row = 0; row < rows; ++row) {
    blocks[row] = make_row(heap, row, static_cast<std::size_t>(lengths[row]) * element_bytes);
  }
}

}  // namespace lanemalloc::test

#include "heap/pack_suite.hpp"

namespace lanemalloc::test {
namespace {

// CPU threads that play the lanes of one wave.
struct four_lanes {
  static constexpr detail::u32 width = 4;
  static inline std::barrier<> meeting{width};
  static inline std::array<long long, width> offered;
  static inline thread_local detail::u32 lane;

  template <class T>
  static T shuffle(T value, detail::u32 from) {
    offered[lane] = value;
    meeting.arrive_and_wait();
    const auto theirs = static_cast<T>(offered[from]);
    meeting.arrive_and_wait();
    return theirs;
  }

  static void scan(const detail::pack_task& task) {
    std::array<std::jthread, width> lanes;
    for (detail::u32 index = 0; index < width; ++index) {
      lanes[index] = std::jthread([&task, index] {
        lane = index;
        detail::scan_rows<four_lanes, heap_ref>(task, index, width);
      });
    }
  }
};

TEST_F(pack, steps_suit_waves_and_grids_of_other_sizes) {
  const row_lengths lengths = random_lengths(301, 60);
  const std::vector<void*> blocks = blocks_of(lengths);
  row_lengths offsets(lengths.size() + 1, -1);
  detail::pack_task task{.handle = owner->ref().handle(),
                         .blocks = blocks.data(),
                         .lengths = lengths.data(),
                         .offsets = offsets.data(),
                         .rows = lengths.size(),
                         .element_bytes = 1,
                         .has_wide_lengths = true,
                         .has_wide_offsets = true};
  for (const auto& [goes_up, item_rows] :
       {std::pair(true, 1), {true, 256}, {false, 256}, {false, 1}}) {
    task.goes_up = goes_up;
    task.item_rows = item_rows;
    four_lanes::scan(task);
  }
  row_lengths sums(offsets.size(), 0);
  std::partial_sum(lengths.begin(), lengths.end(), sums.begin() + 1);
  ASSERT_EQ(offsets, sums);

  const std::vector<unsigned char> expected = expected_values(lengths, 1);
  for (const unsigned threads : {7, 32, 96, 4096}) {
    std::vector<unsigned char> values(expected.size());
    task.values = values.data();
    task.value_bytes = values.size();
    for (unsigned thread = 0; thread < threads; ++thread) detail::copy_rows(task, thread, threads);
    EXPECT_TRUE(values == expected) << threads << " threads";
  }
}

TEST_F(pack, refuses_a_request_that_makes_no_sense) {
  char* const block = static_cast<char*>(owner->malloc(1));
  const int length = 1;
  std::array<int, 3> offsets{};
  alignas(16) std::array<char, 2> values{};
  const auto packing = [&](auto change, char* memory) {
    ragged_rows rows(&block, &length, 1, offsets.data());
    change(rows);
    return error_from([&] { owner->pack(rows, [&](std::size_t) { return memory; }); });
  };
  const auto with = [&](auto field, auto value) {
    return packing([&](ragged_rows& rows) { rows.*field = value; }, values.data());
  };
  EXPECT_THAT(with(&ragged_rows::element_bytes, 0U), HasSubstr("at least 1 byte"));
  EXPECT_THAT(with(&ragged_rows::length_bytes, 2U), HasSubstr("4 or 8 bytes"));
  EXPECT_THAT(with(&ragged_rows::offset_bytes, 0U), HasSubstr("4 or 8 bytes"));
  EXPECT_THAT(with(&ragged_rows::count, 1U << 31), HasSubstr("more rows than"));
  EXPECT_THAT(with(&ragged_rows::blocks, nullptr), HasSubstr("`blocks` is null"));
  EXPECT_THAT(with(&ragged_rows::lengths, nullptr), HasSubstr("`lengths` is null"));
  EXPECT_THAT(with(&ragged_rows::offsets, &values[1]), HasSubstr("`offsets` is not aligned"));
  EXPECT_THAT(packing([](ragged_rows&) {}, &values[1]), HasSubstr("not aligned to 16 bytes"));
  EXPECT_THAT(error_from([&] { owner->pack({&block, &length, 1, offsets.data()}, nullptr); }),
              HasSubstr("`allocate` is null"));
  EXPECT_EQ(owner->stats().live_blocks, 1U);
}

}  // namespace
}  // namespace lanemalloc::test
