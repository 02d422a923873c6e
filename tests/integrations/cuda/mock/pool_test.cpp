// <lanemalloc/device_heap.h>, and when pools are released. tests/python has more of the second.
#include <lanemalloc/device_heap.h>

#include <chrono>
#include <vector>

#include "cuda/release_schedule.hpp"
#include "integrations/cuda/mock/program.hpp"

namespace lanemalloc::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using pools = on_fake_driver;

constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30;

void note_device(int device, void* calls) {
  static_cast<std::vector<int>*>(calls)->push_back(device);
}

TEST_F(pools, the_c_api_names_the_heap_that_kernels_use) {
  program([] {
    enable_trimming();
    CUlibrary code = load_allocating();
    launch();
    lanemalloc_heap* const shared = lanemalloc_device_heap(LANEMALLOC_DEFAULT_DEVICE);
    lanemalloc_heap_destroy(shared);
    EXPECT_EQ(lanemalloc_device_heap(0), shared);
    EXPECT_NE(lanemalloc_device_heap(1), shared);

    char* const block = static_cast<char*>(heap_ref(fake_cuda::handle_in(code)).malloc(100));
    std::size_t bytes = 0;
    EXPECT_EQ(lanemalloc_heap_usable_size(shared, block, &bytes), 0);
    EXPECT_EQ(bytes, 112U);
    EXPECT_EQ(lanemalloc_heap_usable_size(shared, block + 16, &bytes), 0);
    EXPECT_EQ(bytes, 0U);

    EXPECT_EQ(lanemalloc_device_heap(2), nullptr);
    EXPECT_THAT(lanemalloc_last_error(), HasSubstr("cannot use GPU 2"));
  });
}

TEST_F(pools, are_called_before_a_launch_on_a_crowded_card_until_they_are_removed) {
  program([] {
    std::vector<int> calls;
    EXPECT_EQ(lanemalloc_add_pool(nullptr, &calls), -1);
    EXPECT_EQ(lanemalloc_add_pool(note_device, &calls), 0);
    EXPECT_EQ(lanemalloc_add_pool(note_device, &calls), 0);
    fake_cuda::enter_primary_context(1);
    load_allocating();
    launch();
    CUdeviceptr cached = 0;
    ASSERT_EQ(cuMemAlloc(&cached, gibibyte / 2), CUDA_SUCCESS);
    launch();
    EXPECT_EQ(lanemalloc_remove_pool(note_device, &calls), 0);
    EXPECT_EQ(lanemalloc_remove_pool(note_device, &calls), -1);
    launch();
    EXPECT_THAT(calls, ElementsAre(1));
  });
}

TEST_F(pools, may_launch_and_remove_themselves) {
  program([] {
    static int calls = 0;
    static lanemalloc_pool_release* const release = [](int, void*) {
      ++calls;
      launch();
      EXPECT_EQ(lanemalloc_remove_pool(release, nullptr), 0);
    };
    lanemalloc_add_pool(release, nullptr);
    fake_cuda::leave_free(0, gibibyte / 2);
    load_allocating();
    launch();
    launch();
    EXPECT_EQ(calls, 1);
  });
}

TEST(release_schedule, keeps_a_loop_to_its_budget_unless_the_heap_is_short) {
  detail::release_schedule schedule;
  detail::heap_demand heap;
  std::uint64_t nominal = 0;
  auto now = std::chrono::steady_clock::now();
  const auto is_due = [&] {
    return schedule.is_due(now, 10 * gibibyte, 80 * gibibyte, heap, nominal);
  };
  // Steps of 100 ms, each of which would pay 50 ms for a release.
  const auto releases_in = [&](int steps) {
    int count = 0;
    for (; steps > 0; --steps, now += 100ms) {
      if (!is_due()) continue;
      schedule.note_release(now, 50ms, heap);
      ++count;
    }
    return count;
  };
  EXPECT_EQ(releases_in(20), 20);
  EXPECT_NEAR(releases_in(3200), 100, 2);
  ++heap.failed_requests;
  EXPECT_EQ(releases_in(5), 1);
  for (int step = 0; step < 50; ++step) {
    ++heap.growths;
    EXPECT_EQ(releases_in(1), 1);
  }
  EXPECT_EQ(releases_in(5), 0);
  nominal = 11 * gibibyte;
  EXPECT_EQ(releases_in(5), 5);
  nominal = 0;
  heap.mapped_bytes = 6 * gibibyte;
  EXPECT_EQ(releases_in(5), 5);
}

}  // namespace
}  // namespace lanemalloc::test
