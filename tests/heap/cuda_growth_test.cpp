// Growth on the fake driver.
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "support/fake_cuda/fixture.hpp"

namespace lanemalloc::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using cuda_growth = fake_cuda_test;

// Matches text that is one diagnostic and nothing else.
auto one_message() { return testing::MatchesRegex("lanemalloc: [^\n]*\n"); }

TEST_F(cuda_growth, goes_ahead_of_need) {
  const heap owner;
  scripted_device device(owner);
  const std::size_t start = device.mapped();
  EXPECT_EQ(device.grow(start, 500 * mib), start) << "what is mapped already needs nothing";
  EXPECT_EQ(device.grow(start + 1), start + 32 * mib);
  EXPECT_EQ(device.grow(100 * mib, 399 * mib), 400 * mib);
  EXPECT_EQ(device.grow(401 * mib), 528 * mib);
  EXPECT_EQ(owner.stats().growths, 3U);
  EXPECT_EQ(owner.stats().mapped_bytes, fake_cuda::used_bytes(0));
  EXPECT_EQ(fake_cuda::largest_mapping(), 32 * mib) << "a 32nd of the card";
}

TEST_F(cuda_growth, makes_only_the_mapping_calls_and_sets_access_once_a_range) {
  const heap owner;
  std::multiset<std::string> calls;
  fake_cuda::set_hook([&](std::string_view call) {
    calls.emplace(call);
    return 0;
  });
  scripted_device(owner).grow(300 * mib);
  fake_cuda::set_hook({});
  EXPECT_THAT(std::set(calls.begin(), calls.end()),
              testing::ElementsAre("cuMemCreate", "cuMemMap", "cuMemSetAccess"));
  EXPECT_EQ(calls.count("cuMemSetAccess"), 2U);
}

TEST_F(cuda_growth, reaches_the_last_granule_of_the_limit) {
  for (const std::size_t granule : {2 * mib, 8 * mib}) {
    for (const std::size_t limit : {16 * mib, 64 * mib, 1024 * mib}) {
      fake_cuda::power_on({.granule = granule});
      const heap owner(options().limit(limit));
      scripted_device device(owner);
      const std::size_t start = device.mapped();
      EXPECT_EQ(device.grow(device.ceiling() + 1), start);
      EXPECT_EQ(device.grow(device.ceiling(), 2 * limit), device.ceiling());
      EXPECT_EQ(fake_cuda::used_bytes(0), limit);
      EXPECT_THAT(fake_cuda::violations(), testing::IsEmpty());
    }
  }
}

TEST_F(cuda_growth, takes_what_a_crowded_device_has_and_keeps_nothing_of_a_refusal) {
  const heap owner;
  scripted_device device(owner);
  const std::size_t start = device.mapped();
  fake_cuda::leave_free(0, 200 * mib);
  testing::internal::CaptureStderr();

  EXPECT_EQ(device.grow(300 * mib), start);
  EXPECT_EQ(fake_cuda::used_bytes(0), 16 * mib);

  EXPECT_GE(device.grow(start + 1, 900 * mib), 100 * mib);
  for (std::size_t had = 0; had != device.mapped();) {
    had = device.mapped();
    device.grow(had + 1);
  }
  EXPECT_GE(fake_cuda::used_bytes(0), 214 * mib);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "") << "exhaustion is not the driver's fault";
}

TEST_F(cuda_growth, refuses_a_large_request_without_first_filling_the_device) {
  fake_cuda::power_on({.total_bytes = 4096 * mib});
  const heap owner;
  scripted_device device(owner);
  const std::size_t start = device.mapped();
  fake_cuda::leave_free(0, 2048 * mib);
  std::vector<std::string> calls;
  fake_cuda::set_hook([&](std::string_view call) {
    calls.emplace_back(call);
    return 0;
  });
  EXPECT_EQ(device.grow(3000 * mib), start);
  fake_cuda::set_hook({});
  EXPECT_THAT(calls, testing::Contains("cuMemCreate").Times(1));
  EXPECT_THAT(calls, testing::Not(testing::Contains("cuMemMap")));
  EXPECT_GE(device.grow(1500 * mib), 1500 * mib);
  EXPECT_EQ(owner.stats().mapped_bytes, fake_cuda::used_bytes(0));
}

TEST_F(cuda_growth, a_driver_error_is_undone_reported_once_and_not_final) {
  for (const char* failing : {"cuMemCreate", "cuMemMap", "cuMemSetAccess"}) {
    const heap owner;
    scripted_device device(owner);
    const std::size_t start = device.mapped();
    // The first call succeeds, so that there is something to undo.
    fake_cuda::set_hook([failing, seen = std::make_shared<int>()](std::string_view call) {
      return call == failing && ++*seen > 1 ? fake_cuda::error_unknown : 0;
    });
    testing::internal::CaptureStderr();
    EXPECT_EQ(device.grow(300 * mib), start);
    EXPECT_EQ(device.grow(300 * mib), start);
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                AllOf(one_message(), HasSubstr(failing), HasSubstr("CUDA_ERROR_UNKNOWN")));
    EXPECT_EQ(fake_cuda::used_bytes(0), 16 * mib);
    fake_cuda::set_hook({});
    EXPECT_EQ(device.grow(300 * mib), 300 * mib);
  }
}

TEST_F(cuda_growth, a_device_that_gave_up_is_reported_once) {
  for (const bool served_again : {true, false}) {
    testing::internal::CaptureStderr();
    {
      const heap owner;
      scripted_device device(owner);
      device.give_up();
      if (served_again) device.grow(100 * mib);
    }
    EXPECT_THAT(testing::internal::GetCapturedStderr(), AllOf(one_message(), HasSubstr("gave up")));
  }
}

TEST_F(cuda_growth, an_unknown_opcode_is_refused) {
  const heap owner;
  EXPECT_EQ(scripted_device(owner).call(99, {}), detail::rpc::status::unknown_opcode);
}

// The flags carry no data, so they are relaxed.
TEST_F(cuda_growth, goes_on_while_another_heap_is_stuck_being_made_or_destroyed) {
  for (const char* stuck_call : {"cuMemHostRegister_v2", "cuStreamSynchronize", "cuCtxSynchronize",
                                 "cuMemUnmap", "cuMemHostUnregister"}) {
    const heap owner;
    std::atomic<bool> stuck = false;
    std::atomic<bool> released = false;
    fake_cuda::set_hook([&](std::string_view call) {
      if (call != stuck_call) return 0;
      stuck.store(true, std::memory_order_relaxed);
      EXPECT_TRUE(eventually([&] { return released.load(std::memory_order_relaxed); }));
      return 0;
    });
    std::jthread other([] { const heap passing; });
    EXPECT_TRUE(eventually([&] { return stuck.load(std::memory_order_relaxed); })) << stuck_call;
    EXPECT_EQ(scripted_device(owner).grow(100 * mib), 100 * mib) << stuck_call;
    released.store(true, std::memory_order_relaxed);
    other.join();
    fake_cuda::set_hook({});
  }
}

TEST_F(cuda_growth, serves_the_kernels_that_destruction_waits_for) {
  std::optional<heap> owner(std::in_place);
  scripted_device device(*owner);
  std::size_t grown = 0;
  fake_cuda::set_hook([&](std::string_view call) {
    if (call == "cuCtxSynchronize") grown = device.grow(100 * mib);
    return 0;
  });
  owner.reset();
  EXPECT_EQ(grown, 100 * mib);
}

TEST_F(cuda_growth, malloc_returns_null_on_a_full_device_and_works_once_there_is_room) {
  const heap owner;
  fake_cuda::leave_free(0, 0);
  EXPECT_EQ(owner.ref().malloc(40 * mib), nullptr);
  fake_cuda::leave_free(0, 200 * mib);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([ref = owner.ref()] {
      for (int count = 0; count < 5000; ++count) {
        auto* block = static_cast<char*>(ref.malloc(4000));
        ASSERT_NE(block, nullptr);
        block[3999] = 1;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(owner.stats().live_blocks, 20'000U);
  EXPECT_EQ(owner.stats().failed_requests, 1U);
}

TEST_F(cuda_growth, blames_a_full_device_though_the_heap_has_grown_since_it_refused) {
  for (const auto& [bytes, cause] :
       {std::pair(300 * mib, "The device has no more memory"), {2000 * mib, "raises the limit"}}) {
    const heap owner;
    scripted_device device(owner);
    const std::size_t start = device.mapped();
    fake_cuda::leave_free(0, 200 * mib);
    EXPECT_EQ(device.grow(300 * mib), start);
    EXPECT_GT(device.grow(start + 1), start);
    testing::internal::CaptureStderr();
    device.report_failure(bytes);
    EXPECT_THAT(testing::internal::GetCapturedStderr(), AllOf(one_message(), HasSubstr(cause)));
  }
}

TEST_F(cuda_growth, without_virtual_memory_the_heap_is_a_fixed_region) {
  fake_cuda::power_on({.virtual_memory = false});
  EXPECT_NEAR(heap().stats().limit_bytes / double{mib}, 256, 4);
  EXPECT_NEAR(heap(options().reserve(40 * mib)).stats().limit_bytes / double{mib}, 40, 4);
  EXPECT_NEAR(heap(options().set("limit", "100%")).stats().limit_bytes / double{mib}, 896, 4);

  const heap owner(options().limit(64 * mib));
  EXPECT_EQ(fake_cuda::used_bytes(0), 64 * mib);
  void* block = owner.ref().malloc(56 * mib);
  ASSERT_NE(block, nullptr);
  std::memset(block, 1, 56 * mib);
  EXPECT_EQ(owner.ref().malloc(16 * mib), nullptr);
  EXPECT_EQ(owner.stats().growths, 0U);
}

TEST_F(cuda_growth, a_fixed_region_is_announced_once_in_a_process) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // which starts a new process
  const auto make_two = [] {
    fake_cuda::power_on({.virtual_memory = false});
    const heap first;
    const heap second;
    std::_Exit(0);
  };
  EXPECT_EXIT(make_two(), testing::ExitedWithCode(0),
              AllOf(one_message(), HasSubstr("fixed region")));
}

}  // namespace
}  // namespace lanemalloc::test
