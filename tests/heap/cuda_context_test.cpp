// Making and destroying heaps on the fake driver: devices, contexts, resets and failures.
#include <cstdint>
#include <optional>
#include <string>

#include "driver/cuda/context.hpp"
#include "support/fake_cuda/fixture.hpp"

namespace lanemalloc::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using cuda_contexts = fake_cuda_test;

std::uint64_t current_id() {
  return detail::current_cuda_context().value_or(detail::device_context{}).id;
}

TEST_F(cuda_contexts, asking_for_the_current_one_creates_none) {
  fake_cuda::set_hook([](std::string_view call) {
    EXPECT_THAT(std::string(call), testing::StartsWith("cuCtxGet"));
    return 0;
  });
  EXPECT_FALSE(detail::current_cuda_context().has_value());

  fake_cuda::enter_primary_context(1);
  const std::uint64_t before = current_id();
  EXPECT_EQ(detail::current_cuda_context().value_or(detail::device_context{}).device, 1);
  fake_cuda::reset_current_context();
  EXPECT_FALSE(detail::current_cuda_context().has_value());
  fake_cuda::enter_primary_context(1);
  EXPECT_NE(current_id(), before);
}

TEST_F(cuda_contexts, the_default_device_is_the_current_one_then_the_first_then_the_host) {
  EXPECT_EQ(heap().device(), 0);
  EXPECT_EQ(fake_cuda::context_stack_depth(), 0U);
  fake_cuda::enter_primary_context(1);
  EXPECT_EQ(heap().device(), 1);
  fail_every("cuInit", fake_cuda::error_no_device);
  EXPECT_EQ(heap().device(), host_device);
}

TEST_F(cuda_contexts, a_gpu_that_is_asked_for_must_exist) {
  EXPECT_THAT(error_making(options().device(2)), HasSubstr("cannot use GPU 2"));
  fail_every("cuInit", fake_cuda::error_no_device);
  EXPECT_THAT(error_making(options().device(0)), HasSubstr("CUDA_ERROR_NO_DEVICE"));
}

TEST_F(cuda_contexts, a_context_that_is_not_primary_is_used_as_it_is) {
  fake_cuda::enter_new_context(0);
  const heap owner;
  EXPECT_THAT(fake_cuda::live_objects(), testing::Not(testing::Contains("retain")));
}

TEST_F(cuda_contexts, a_heap_on_another_device_leaves_the_current_context_alone) {
  fake_cuda::enter_new_context(0);
  const std::uint64_t mine = current_id();
  {
    const heap near;
    const heap far(options().device(1).set("limit", "25%"));
    scripted_device(far).grow(100 * mib);
    EXPECT_EQ(far.stats().limit_bytes, 256 * mib);
    EXPECT_EQ(fake_cuda::used_bytes(0), near.stats().mapped_bytes);
    EXPECT_EQ(fake_cuda::used_bytes(1), far.stats().mapped_bytes);
    EXPECT_EQ(current_id(), mine);
  }
  EXPECT_EQ(current_id(), mine);
  EXPECT_EQ(fake_cuda::context_stack_depth(), 1U);
}

TEST_F(cuda_contexts, making_and_reading_a_heap_neither_waits_nor_spoils_a_capture) {
  fake_cuda::enter_primary_context(0);
  fake_cuda::set_capturing(true);
  fake_cuda::set_hook([](std::string_view call) {
    EXPECT_NE(call, "cuCtxSynchronize");
    return 0;
  });
  const heap owner;
  EXPECT_EQ(owner.stats().live_blocks, 0U);
  fake_cuda::set_hook({});
  fake_cuda::set_capturing(false);
}

TEST_F(cuda_contexts, a_heap_that_outlives_its_context_goes_quietly) {
  for (const int variant : {0, 1, 2, 3, 4, 5, 6, 7}) {
    const bool virtual_memory = (variant & 1) != 0;
    const bool retained = (variant & 2) != 0;
    const bool restarted = (variant & 4) != 0;
    SCOPED_TRACE(variant);
    fake_cuda::power_on({.virtual_memory = virtual_memory});
    if (!retained) fake_cuda::enter_primary_context(0);
    std::optional<heap> owner(std::in_place);
    fake_cuda::enter_primary_context(0);
    fake_cuda::reset_current_context();
    if (restarted) fake_cuda::enter_primary_context(0);

    EXPECT_THAT(error_from([&] { (void)owner->stats(); }), HasSubstr("reset or destroyed"));
    testing::internal::CaptureStderr();
    owner.reset();
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    EXPECT_EQ(fake_cuda::used_bytes(0), 0U);
    expect_clean();
  }
}

TEST_F(cuda_contexts, a_heap_that_outlives_the_driver_goes_quietly) {
  std::optional<heap> owner(std::in_place);
  fake_cuda::set_hook([](std::string_view) { return fake_cuda::error_deinitialized; });
  testing::internal::CaptureStderr();
  owner.reset();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  fake_cuda::power_on();
}

TEST_F(cuda_contexts, a_failure_of_any_call_while_making_a_heap_leaks_nothing) {
  for (const bool virtual_memory : {true, false}) {
    int errors = 0;
    for (int failing = 1, calls = 1; failing <= calls; ++failing) {
      fake_cuda::power_on({.virtual_memory = virtual_memory});
      calls = 0;
      std::string failed;
      fake_cuda::set_hook([&](std::string_view call) {
        // Restoring the thread's own state cannot fail, and nothing could be done if it did.
        if (call == "cuCtxPopCurrent_v2" || call == "cuThreadExchangeStreamCaptureMode") return 0;
        if (++calls != failing) return 0;
        failed = call;
        return fake_cuda::error_unknown;
      });
      try {
        const heap owner(options().device(0));
        fake_cuda::set_hook({});
      } catch (const error& thrown) {
        ++errors;
        calls = failing + 1;
        EXPECT_THAT(thrown.what(),
                    testing::AnyOf(HasSubstr("CUDA_ERROR_UNKNOWN"), HasSubstr("context")));
      }
      SCOPED_TRACE(failed);
      EXPECT_EQ(fake_cuda::context_stack_depth(), 0U);
      expect_clean();
    }
    EXPECT_GE(errors, 15);
  }
}

TEST_F(cuda_contexts, a_crowded_device_gives_a_smaller_start_but_not_a_smaller_reserve) {
  fake_cuda::leave_free(0, 12 * mib);
  EXPECT_LE(heap().stats().mapped_bytes, 12 * mib);
  EXPECT_THAT(error_making(options().reserve(64 * mib)),
              AllOf(HasSubstr("64 MiB"), HasSubstr("CUDA_ERROR_OUT_OF_MEMORY")));
}

}  // namespace
}  // namespace lanemalloc::test
