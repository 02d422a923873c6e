// A heap beside the card's other users, on the fake driver.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <lanemalloc/host_server.hpp>
#include <thread>

#include "heap/idle_timer.hpp"
#include "heap/live_heaps.hpp"
#include "heap/maintenance_runner.hpp"
#include "heap/owner.hpp"
#include "support/fake_cuda/fixture.hpp"
#include "support/faults.hpp"

namespace lanemalloc::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr std::size_t gib = 1024 * mib;

class sharing : public fake_cuda_test {
 protected:
  void SetUp() override { power_on({}); }

  // The library's kernel is played by its own source, as one CPU thread.
  static void power_on(const fake_cuda::machine& description) {
    fake_cuda::power_on(description);
    fake_cuda::define_kernel(detail::maintenance_kernel().name, [](void** arguments) {
      detail::maintenance_kernel().on_host(arguments[0]);
    });
  }

  static bool make_room() { return detail::live_heap::make_room_in_all(false); }
};

TEST_F(sharing, making_room_leaves_live_blocks_the_start_and_the_reserve) {
  const heap plain(options().device(0));
  const heap reserved(options().device(1).reserve(200 * mib));
  auto* const kept = static_cast<char*>(plain.ref().malloc(100));
  *kept = 7;
  for (const heap* owner : {&plain, &reserved}) EXPECT_TRUE(use_once(owner->ref(), 600 * mib));
  EXPECT_TRUE(make_room());
  EXPECT_LE(fake_cuda::used_bytes(0), 24 * mib);
  EXPECT_GE(fake_cuda::used_bytes(0), 16 * mib);
  EXPECT_NEAR(fake_cuda::used_bytes(1), 204 * mib, 4 * mib);
  EXPECT_EQ(*kept, 7);
  EXPECT_THAT(plain.verify(), testing::IsEmpty());
}

TEST_F(sharing, a_heap_that_has_never_grown_has_no_room_to_make) {
  const heap owner;
  EXPECT_FALSE(make_room());
}

TEST_F(sharing, a_heap_whose_reset_is_in_a_graph_is_trimmed_only_on_request) {
  const heap owner;
  fake_cuda::set_capturing(true);
  owner.reset();
  fake_cuda::set_capturing(false);
  EXPECT_TRUE(use_once(owner.ref(), 600 * mib));
  make_room();
  EXPECT_GT(fake_cuda::used_bytes(0), 600 * mib);
  EXPECT_GT(owner.trim(), 500 * mib);
}

TEST_F(sharing, a_reset_is_queued_behind_a_trim_and_does_not_wait_for_it) {
  const heap owner;
  EXPECT_TRUE(use_once(owner.ref(), 600 * mib));
  std::atomic<bool> has_launched = false;
  std::atomic<bool> is_waiting = false;
  std::atomic<bool> may_end = false;
  std::atomic<int> stream_waits = 0;
  fake_cuda::set_hook([&](std::string_view call) {
    if (call == "cuLaunchKernel") has_launched = true;
    if (call == "cuStreamWaitEvent") ++stream_waits;
    if (call == "cuStreamSynchronize" && has_launched && !is_waiting.exchange(true)) {
      EXPECT_TRUE(eventually([&] { return may_end.load(); }));
    }
    return 0;
  });
  std::thread trim([&] { owner.trim(); });
  EXPECT_TRUE(eventually([&] { return is_waiting.load(); }));
  owner.reset();
  EXPECT_EQ(stream_waits, 2);  // the reset waits for this trim, and later trims for the reset
  may_end = true;
  trim.join();
  fake_cuda::set_hook({});
}

TEST_F(sharing, an_idle_heap_gives_its_memory_back_and_a_busy_one_does_not) {
  const heap idle(options().device(0));
  const heap busy(options().device(1));
  for (const heap* owner : {&idle, &busy}) EXPECT_TRUE(use_once(owner->ref(), 600 * mib));
  EXPECT_TRUE(eventually([&] {
    EXPECT_TRUE(use_once(busy.ref(), 100));
    return fake_cuda::used_bytes(0) <= 24 * mib;
  }));
  EXPECT_GT(fake_cuda::used_bytes(1), 600 * mib);
  EXPECT_TRUE(use_once(idle.ref(), 600 * mib));
}

TEST_F(sharing, an_idle_heap_that_is_mostly_live_gives_back_what_it_mapped_ahead) {
  const heap owner;
  auto* const kept = static_cast<char*>(owner.ref().malloc(160 * mib));
  kept[(160 * mib) - 1] = 7;
  EXPECT_TRUE(use_once(owner.ref(), 32 * mib));
  await_growth(owner);
  EXPECT_THAT(fake_cuda::used_bytes(0),
              testing::AllOf(testing::Gt(200 * mib), testing::Lt(288 * mib)));
  EXPECT_TRUE(eventually([] { return fake_cuda::used_bytes(0) <= 184 * mib; }));
  EXPECT_EQ(kept[(160 * mib) - 1], 7);
}

TEST_F(sharing, cached_blocks_make_room_too) {
  const heap owner(options().device(0));
  detail::cache_of(owner).add({owner.malloc(600 * mib), 600 * mib});
  EXPECT_TRUE(make_room());
  EXPECT_LE(fake_cuda::used_bytes(0), 24 * mib);
  EXPECT_FALSE(detail::cache_of(owner).take(600 * mib));
}

TEST_F(sharing, an_idle_cache_gives_its_memory_back_and_a_busy_one_does_not) {
  const heap idle(options().device(0));
  const heap busy(options().device(1));
  const live_block reused{busy.malloc(600 * mib), 600 * mib};
  detail::cache_of(busy).add(reused);
  detail::cache_of(idle).add({idle.malloc(600 * mib), 600 * mib});
  EXPECT_TRUE(eventually([&] {
    EXPECT_TRUE(detail::cache_of(busy).take(590 * mib));
    detail::cache_of(busy).add(reused);
    return fake_cuda::used_bytes(0) <= 24 * mib;
  }));
  EXPECT_GT(fake_cuda::used_bytes(1), 600 * mib);
}

TEST_F(sharing, a_cache_keeps_few_blocks_and_none_after_a_miss) {
  const heap owner(options().device(0));
  for (int each = 0; each < 10; ++each) detail::cache_of(owner).add({owner.malloc(mib), mib});
  EXPECT_EQ(owner.stats().live_blocks, 4U);
  EXPECT_FALSE(detail::cache_of(owner).take(mib / 2));
  EXPECT_EQ(owner.stats().live_blocks, 0U);
}

// How often a program with a burst in every `period` has to grow its heap again.
int regrowths(std::chrono::seconds period) {
  detail::idle_timer timer;
  int growths = 0;
  bool is_trimmed = false;
  for (auto now = 0s; now <= 20 * period; ++now) {
    if (now % period == 0s) {
      growths += std::exchange(is_trimmed, false) ? 1 : 0;
      timer.note_activity(now, growths);
    } else if (timer.expires(now)) {
      is_trimmed = true;
      timer.note_trim(growths);
    }
  }
  return growths;
}

TEST(idle_timer, makes_regular_bursts_pay_once_unless_they_are_over_a_minute_apart) {
  EXPECT_EQ(regrowths(2s), 0);
  for (const auto period : {3s, 10s, 59s}) EXPECT_EQ(regrowths(period), 1);
  EXPECT_EQ(regrowths(600s), 20);
}

TEST_F(sharing, the_default_limit_leaves_the_driver_room_whatever_others_have_taken) {
  power_on({.total_bytes = 8 * gib});
  const heap owner;
  EXPECT_EQ(owner.stats().limit_bytes, (8 * gib) - (256 * mib));
  fake_cuda::leave_free(0, 2 * gib);
  const auto take_all = [&] {
    scripted_device device(owner);
    for (std::size_t had = 0; had != device.mapped();) device.grow((had = device.mapped()) + 1);
    return (2 * gib) + (16 * mib) - fake_cuda::used_bytes(0);
  };
  EXPECT_NEAR(take_all(), 64 * mib, 4 * mib);
  owner.set_limit(8 * gib);
  EXPECT_LE(take_all(), 2 * mib) << "a limit that is given is taken at its word";
}

TEST_F(sharing, memory_is_moved_for_a_long_run_on_a_card_that_has_no_headroom_left) {
  power_on({.total_bytes = 8 * gib});
  const heap owner;
  std::vector<void*> blocks(24);
  for (void*& block : blocks) block = owner.ref().malloc(64 * mib);
  std::ranges::sort(blocks);
  owner.trim();
  for (std::size_t index = 0; index < blocks.size(); index += 2) owner.ref().free(blocks[index]);
  fake_cuda::leave_free(0, 0);
  EXPECT_NE(owner.ref().malloc(256 * mib), nullptr);
  EXPECT_THAT(owner.verify(), testing::IsEmpty());
}

TEST_F(sharing, an_integrated_gpu_takes_half_of_the_hosts_memory_by_default) {
  power_on({.is_integrated = true});
  EXPECT_EQ(heap().stats().limit_bytes, 512 * mib);
  EXPECT_EQ(heap(options().set("limit", "75%")).stats().limit_bytes, 768 * mib);
}

TEST_F(sharing, a_peer_can_use_blocks_from_before_and_after_a_growth) {
  for (const bool are_peers : {true, false}) {
    power_on({.are_peers = are_peers});
    const heap owner(options().device(1));
    for (const std::size_t bytes : {std::size_t{64}, 300 * mib}) {
      const char* const last = static_cast<char*>(owner.ref().malloc(bytes)) + bytes - 1;
      EXPECT_TRUE(fake_cuda::can_access(1, last));
      EXPECT_EQ(fake_cuda::can_access(0, last), are_peers);
    }
    EXPECT_THAT(fake_cuda::violations(), testing::IsEmpty());
  }
}

TEST_F(sharing, a_peer_that_the_driver_refuses_does_not_stop_growth) {
  power_on({.are_peers = true});
  const heap owner;
  fake_cuda::set_hook([calls = std::make_shared<int>()](std::string_view call) {
    return call == "cuMemSetAccess" && ++*calls % 2 == 0 ? fake_cuda::error_unknown : 0;
  });
  EXPECT_TRUE(use_once(owner.ref(), 300 * mib));
}

void leave_addresses(std::size_t bytes) {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit allowed{(pages * getpagesize()) + bytes, RLIM_INFINITY};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &allowed), 0);
}

TEST_F(sharing, under_ulimit_v_a_heap_takes_half_of_the_addresses_and_says_when_they_run_out) {
  in_fresh_process(
      [] {
        power_on({.total_bytes = 80 * gib});
        leave_addresses(4 * gib);
        const heap owner;
        const host_server server;
        EXPECT_NEAR(owner.stats().limit_bytes, 2 * gib, 64 * mib);
        EXPECT_TRUE(use_once(owner.ref(), 1500 * mib));
        EXPECT_FALSE(use_once(owner.ref(), 3 * gib));
      },
      "^lanemalloc: out of memory[^\n]*address space[^\n]*ulimit -v[^\n]*\n$");
}

TEST_F(sharing, under_ulimit_v_a_limit_or_a_reserve_says_how_many_addresses_to_take) {
  in_fresh_process([] {
    power_on({.total_bytes = 80 * gib});
    leave_addresses(4 * gib);
    EXPECT_EQ(heap(options().limit(3 * gib)).stats().limit_bytes, 3 * gib);
    EXPECT_EQ(heap(options().reserve(2500 * mib)).stats().mapped_bytes, 2500 * mib);
    EXPECT_THAT(error_making(options().reserve(5 * gib)), HasSubstr("ulimit -v"));
  });
}

}  // namespace
}  // namespace lanemalloc::test
