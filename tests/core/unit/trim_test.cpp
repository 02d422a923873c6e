// A trim that cannot finish.
#include <gtest/gtest.h>

#include <lanemalloc/core/layout/growth_result.hpp>
#include <lanemalloc/link/host_source.hpp>
#include <vector>

#include "core/unit/heap_steps.hpp"

namespace lanemalloc::detail::steps {
namespace {

// Takes the growth lock once the heap has lost a page. It holds it for longer than one wave waits,
// but not for twice as long.
void stall_between_two_pieces(control& header, u32 backed) {
  while (platform::load(&header.backed_pages, order::relaxed) == backed) platform::pause(1000);
  u64 word = growth_state::locked;
  while (growth_state(word).is_locked()) {
    word = platform::fetch_or(&header.growth_state, growth_state::locked, order::acquire);
  }
  for (int seconds = 0; seconds < 7; ++seconds) platform::pause(1'000'000'000);
  platform::store(&header.growth_state, growth_state(word).after({}).word(), order::release);
}

TEST(trim, that_is_cut_short_still_gives_back_the_pages_that_were_mapped_ahead) {
  test_heap heap(ceiling_pages, 0);
  give_back(heap, take(heap, 1, u64{ceiling_pages / 2} * page_bytes));
  control& header = *heap.map().header();
  heap.launch(1, [&](u32) {
    (void)host_source<platform>(header.source_state).request(ceiling_pages, ceiling_pages, {});
  });
  const u32 top = header.top;
  ASSERT_LT(top, ceiling_pages);
  ASSERT_TRUE(heap.is_mapped(top));

  std::vector<extent> pieces(top);
  for (u32 page = 0; page < top; ++page) pieces[page] = {page, page + 1};
  const auto kernel = [&](u32 thread) {
    if (thread == 0) {
      stall_between_two_pieces(header, top);
    } else {
      test_heap::maintenance(heap.map()).trim(wave<platform>::active(), pieces.data(), top);
    }
  };
  simulator::launch({1, 2, 2, 1, false}, kernel, [&] { heap.serve(); });

  ASSERT_FALSE(heap.is_mapped(0));
  ASSERT_TRUE(heap.is_mapped(top - 1)) << "the trim was not cut short";
  for (u32 page = top; page < ceiling_pages; ++page) EXPECT_FALSE(heap.is_mapped(page)) << page;
  EXPECT_EQ(faults(heap), "");
}

}  // namespace
}  // namespace lanemalloc::detail::steps
