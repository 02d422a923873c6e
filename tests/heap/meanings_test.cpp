// Scoped heaps and process heaps, on the fake driver.
#include <cstdlib>
#include <cstring>
#include <optional>

#include "heap/maintenance_runner.hpp"
#include "support/fake_cuda/fixture.hpp"

namespace lanemalloc::test {
namespace {

class meanings : public fake_cuda_test {
 protected:
  void SetUp() override {
    fake_cuda::power_on();
    fake_cuda::define_kernel(detail::maintenance_kernel().name, [](void** arguments) {
      detail::maintenance_kernel().on_host(*arguments);
    });
  }
};

TEST_F(meanings, a_scope_frees_its_blocks_and_keeps_the_memory) {
  const heap arena;
  std::optional<statistics> first;
  for (int round = 0; round < 3; ++round) {
    const scoped_heap scope(arena);
    EXPECT_EQ(arena.stats().live_blocks, 0U);
    for (int block = 0; block < 40; ++block) ASSERT_NE(scope.ref().malloc(mib), nullptr);
    await_growth(arena);
    if (!first) first = arena.stats();
    EXPECT_EQ(arena.stats().live_blocks, 40U);
    EXPECT_EQ(arena.stats().growths, first->growths);
  }
  EXPECT_THAT(arena.verify(), testing::IsEmpty());
}

TEST_F(meanings, a_heap_is_in_one_scope_at_a_time) {
  const heap arena;
  const heap other;
  const scoped_heap outer(arena);
  ASSERT_NE(outer.ref().malloc(1), nullptr);
  EXPECT_THAT(error_from([&] { const scoped_heap inner(arena); }),
              testing::HasSubstr("already in a scope"));
  {
    const scoped_heap inner(other);
  }
  EXPECT_EQ(arena.stats().live_blocks, 1U);
}

TEST_F(meanings, a_scope_comes_after_the_reset_in_another_stream) {
  const heap arena;
  char first = 0;
  char second = 0;
  char captured = 0;
  (void)scoped_heap(arena, &first);
  {
    const scoped_heap scope(arena, &second);
    EXPECT_TRUE(fake_cuda::has_waited(&second, &first));
  }
  fake_cuda::set_capturing(true);
  (void)scoped_heap(arena, &captured);
  fake_cuda::set_capturing(false);
  EXPECT_FALSE(fake_cuda::has_waited(&captured, &second));

  fail_every("cuStreamWaitEvent", fake_cuda::error_unknown);
  EXPECT_THROW(scoped_heap{arena}, error);
  fake_cuda::set_hook({});
  EXPECT_NO_THROW(scoped_heap{arena});
}

TEST_F(meanings, a_scope_that_cannot_end_says_so) {
  const heap arena;
  testing::internal::CaptureStderr();
  {
    const scoped_heap scope(arena);
    fail_every("cuLaunchKernel", fake_cuda::error_unknown);
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("are not freed"));
  fake_cuda::set_hook({});
  EXPECT_NO_THROW(scoped_heap{arena});
}

TEST_F(meanings, a_process_heap_takes_only_metadata_from_the_device) {
  const process_heap shared(options().device(1).set("check", "1"));
  void* const from_host = shared.malloc(100 * mib);
  void* const from_device = shared.ref().malloc(400);
  ASSERT_NE(from_host, nullptr);
  std::memset(from_host, 1, 100 * mib);
  EXPECT_GT(shared.stats().mapped_bytes, 100 * mib);
  EXPECT_GT(fake_cuda::used_bytes(1), 0U);
  // A checked heap's table of sites takes 10 MiB.
  EXPECT_LE(fake_cuda::used_bytes(1), (8 + 10) * mib);

  shared.ref().free(from_host);
  shared.free(from_device);
  EXPECT_EQ(shared.stats().live_blocks, 0U);
  EXPECT_GE(shared.trim(), 64 * mib);
}

TEST_F(meanings, a_process_heap_leaves_half_of_the_host_alone_unless_told) {
  const std::size_t all = process_heap(options().set("limit", "100%")).stats().limit_bytes;
  EXPECT_LE(process_heap().stats().limit_bytes, (all / 2) + (2 * mib));
}

TEST_F(meanings, the_environment_can_place_any_heap_on_the_host) {
  setenv("LANEMALLOC_PLACEMENT", "Host", 1);
  const heap shared;
  EXPECT_EQ(fake_cuda::used_bytes(0), 2 * mib);
}

TEST_F(meanings, a_driver_that_cannot_map_host_memory_is_named) {
  for (const fake_cuda::machine& old :
       {fake_cuda::machine{.cuda_version = 12010}, fake_cuda::machine{.virtual_memory = false}}) {
    fake_cuda::power_on(old);
    EXPECT_THAT(error_from([] { const process_heap shared; }), testing::HasSubstr("CUDA 12.2"));
    expect_clean();
  }
}

}  // namespace
}  // namespace lanemalloc::test
