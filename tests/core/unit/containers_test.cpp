// `vector` and `allocator`, on a heap in host memory and on plain malloc.
#include <gmock/gmock.h>

#include <lanemalloc/allocator.hpp>
#include <lanemalloc/heap.hpp>
#include <lanemalloc/vector.hpp>
#include <list>
#include <thread>
#include <vector>

namespace {

using lanemalloc::heap_ref;
using testing::ElementsAre;

class containers : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_EQ(heap.stats().live_blocks, 0U);
    EXPECT_EQ(heap.stats().invalid_frees, 0U);
    EXPECT_EQ(heap.stats().damaged_blocks, 0U);
  }

  template <class Vector>
  static std::vector<int> contents(const Vector& values) {
    return {values.begin(), values.end()};
  }

  // Checked, so that an overrun is found and every growth moves the block.
  lanemalloc::heap heap{
      lanemalloc::options().device(lanemalloc::host_device).limit(32 << 20).set("check", "1")};
};

// Has no realloc, like CUDA's heap, and refuses large blocks.
struct small_blocks_only {
  heap_ref ref;

  void* malloc(std::size_t bytes) const { return bytes > 256 ? nullptr : ref.malloc(bytes); }
  void free(void* block) const { ref.free(block); }
};

// Its size divides no block's.
struct three_bytes {
  unsigned char bytes[3];
};

template <class Heap>
void grow_and_read_back(Heap heap, unsigned count) {
  lanemalloc::vector<three_bytes, Heap> values(heap);
  for (unsigned i = 0; i < count; ++i) {
    ASSERT_TRUE(values.push_back({{0, 0, static_cast<unsigned char>(i % 251)}}));
  }
  ASSERT_EQ(values.size(), count);
  EXPECT_LE(values.capacity(), 2 * count + 16);
  for (unsigned i = 0; i < count; ++i) ASSERT_EQ(values[i].bytes[2], i % 251);
}

TEST_F(containers, vectors_of_several_threads_keep_their_elements_as_they_grow) {
  std::vector<std::jthread> threads;
  for (const unsigned count : {0U, 5U, 1000U, 50'000U}) {
    threads.emplace_back([this, count] {
      grow_and_read_back(heap.ref(), count);
      grow_and_read_back(lanemalloc::malloc_heap{}, count);
    });
  }
}

TEST_F(containers, a_vector_that_cannot_grow_stays_as_it_was) {
  lanemalloc::vector<int, small_blocks_only> values({heap.ref()});
  for (int i = 0; i < 64; ++i) ASSERT_TRUE(values.push_back(i));
  const std::vector<int> before = contents(values);

  EXPECT_FALSE(values.push_back(0));
  EXPECT_FALSE(values.append(before.data(), 1));
  EXPECT_FALSE(values.resize(65));
  EXPECT_FALSE(values.reserve(65));
  EXPECT_EQ(contents(values), before);
  values.pop_back();
  EXPECT_TRUE(values.push_back(0));
}

TEST_F(containers, a_vector_refuses_sizes_past_the_limit_and_sizes_that_overflow) {
  lanemalloc::vector<int, heap_ref> values(heap.ref());
  ASSERT_TRUE(values.push_back(7));
  for (const std::size_t count : {std::size_t{1} << 30, SIZE_MAX / 4 + 2, SIZE_MAX}) {
    EXPECT_FALSE(values.reserve(count));
    EXPECT_FALSE(values.resize(count));
    EXPECT_FALSE(values.append(values.data(), count));
  }
  EXPECT_THAT(contents(values), ElementsAre(7));

  lanemalloc::vector<int, heap_ref> with_no_heap;
  EXPECT_FALSE(with_no_heap.push_back(7));
}

TEST_F(containers, a_vector_can_append_its_own_elements) {
  lanemalloc::vector<int, heap_ref> values(heap.ref());
  const int first[] = {1, 2, 3, 4};
  ASSERT_TRUE(values.append(first, 4));
  ASSERT_EQ(values.capacity(), 4U);
  ASSERT_TRUE(values.append(values.data() + 1, 3));
  EXPECT_THAT(contents(values), ElementsAre(1, 2, 3, 4, 2, 3, 4));
}

TEST_F(containers, resizing_fills_only_the_new_elements) {
  lanemalloc::vector<int> values;
  ASSERT_TRUE(values.resize(3, 9) && values.resize(1) && values.resize(5));
  EXPECT_THAT(contents(values), ElementsAre(9, 0, 0, 0, 0));
  values.clear();
  EXPECT_TRUE(values.empty());
  EXPECT_GE(values.capacity(), 5U);
}

TEST_F(containers, a_block_and_its_heap_move_together) {
  const lanemalloc::heap other(lanemalloc::options().device(lanemalloc::host_device));
  lanemalloc::vector<int, heap_ref> from(heap.ref());
  lanemalloc::vector<int, heap_ref> to(other.ref());
  ASSERT_TRUE(from.push_back(1) && to.push_back(2));

  to = std::move(from);
  EXPECT_EQ(other.stats().live_blocks, 0U);
  lanemalloc::vector<int, heap_ref> last(std::move(to));
  EXPECT_THAT(contents(last), ElementsAre(1));
  int* const block = last.release();
  EXPECT_EQ(last.capacity(), 0U);
  last.heap().free(block);
}

TEST_F(containers, standard_containers_take_the_allocator) {
  using on_heap = lanemalloc::allocator<int, heap_ref>;
  const std::list<int, on_heap> nodes({1, 2, 3}, heap.ref());
  EXPECT_EQ(heap.stats().live_blocks, 3U);
  const std::vector<int, lanemalloc::allocator<int>> copy(nodes.begin(), nodes.end());
  EXPECT_THAT(copy, ElementsAre(1, 2, 3));

  EXPECT_TRUE(nodes.get_allocator() == (lanemalloc::allocator<char, heap_ref>(heap.ref())));
  EXPECT_TRUE(nodes.get_allocator() != on_heap());
}

TEST_F(containers, the_allocator_throws_and_never_returns_null) {
  const lanemalloc::allocator<int, heap_ref> allocator(heap.ref());
  for (const std::size_t count : {std::size_t{1} << 30, SIZE_MAX / 4 + 2}) {
    EXPECT_THROW(allocator.deallocate(allocator.allocate(count), count), std::bad_alloc);
  }
}

}  // namespace
