// What can happen to a heap's process, on the fake driver with threads for kernels: a service
// thread that is held up, exit, fork, and other users of the devices. gpu_fault_test.cu has the
// real thing.
#include <unistd.h>

#include <atomic>
#include <future>
#include <lanemalloc/host_server.hpp>
#include <thread>
#include <vector>

#include "heap/service_watchdog.hpp"
#include "support/fake_cuda/fixture.hpp"
#include "support/faults.hpp"
#include "support/fresh_process.hpp"

namespace lanemalloc::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using process_fault = fake_cuda_test;

// Holds the first thread that asks the driver for memory. The flags carry no data.
class stall {
 public:
  void begin() {
    fake_cuda::set_hook([this](std::string_view call) {
      if (call != "cuMemCreate" || has_caught_.exchange(true, std::memory_order_relaxed)) return 0;
      while (!is_over_.load(std::memory_order_relaxed)) usleep(200);
      return 0;
    });
  }
  void end() { is_over_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool has_caught() const { return has_caught_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> has_caught_ = false;
  std::atomic<bool> is_over_ = false;
};

// As the drop-in's, which is never destroyed.
const heap& lasting_heap() {
  static const heap* const made = new heap;
  return *made;
}

// Returns what it was.
std::chrono::milliseconds set_patience(std::chrono::milliseconds time) {
  return detail::host_patience.exchange(time);
}

// Takes small blocks up to `bytes`, and frees them. Returns how many were refused or overwritten.
int work(heap_ref ref, std::size_t bytes) {
  constexpr std::size_t block_bytes = 50'000;
  std::vector<void*> blocks(bytes / block_bytes);
  for (void*& block : blocks) {
    block = ref.malloc(block_bytes);
    if (block != nullptr) *static_cast<void***>(block) = &block;
  }
  int failures = 0;
  for (void*& block : blocks) {
    if (block == nullptr || *static_cast<void***>(block) != &block) ++failures;
    ref.free(block);
  }
  return failures;
}

TEST_F(process_fault, a_stalled_service_thread_gives_null_and_a_reason_until_it_is_back) {
  stall held;
  testing::internal::CaptureStderr();
  {
    const heap owner;
    EXPECT_EQ(work(owner.ref(), 4 * mib), 0);
    held.begin();
    const auto usual = set_patience(100ms);
    EXPECT_EQ(owner.ref().malloc(100 * mib), nullptr);
    EXPECT_EQ(owner.ref().malloc(200 * mib), nullptr);
    EXPECT_EQ(work(owner.ref(), 8 * mib), 0) << "what is mapped still serves";
    EXPECT_EQ(owner.stats().failed_requests, 2U);

    set_patience(usual);
    held.end();
    EXPECT_TRUE(eventually([&] { return use_once(owner.ref(), 300 * mib); }));
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("lanemalloc: the device gave up"));
}

TEST_F(process_fault, a_service_thread_that_is_stuck_in_one_heap_ends_the_wait_of_another) {
  in_fresh_process(
      [] {
        static stall for_good;
        static const heap* volatile other = new heap;  // never destroyed, and no leak
        const heap_ref first = lasting_heap().ref();
        for_good.begin();
        set_patience(100ms);
        EXPECT_EQ(first.malloc(100 * mib), nullptr);
        EXPECT_EQ(other->ref().malloc(100 * mib), nullptr);
      },
      "lanemalloc: the device gave up");
}

TEST_F(process_fault, a_growth_of_many_slow_calls_is_no_failure) {
  fake_cuda::power_on({.total_bytes = 4096 * mib});
  const heap owner;
  const auto usual = set_patience(1s);
  fake_cuda::set_hook([](std::string_view call) {
    if (call == "cuMemCreate") usleep(100'000);
    return 0;
  });
  EXPECT_TRUE(use_once(owner.ref(), 2000 * mib));
  set_patience(usual);
}

TEST_F(process_fault, the_time_for_which_the_process_is_stopped_is_no_failure) {
  in_fresh_process([] {
    const pid_t child = fork_to([] {
      const heap owner;
      set_patience(500ms);
      fake_cuda::set_hook([](std::string_view call) {
        if (call == "cuMemSetAccess") kill(getpid(), SIGSTOP);
        if (call == "cuMemSetAccess") usleep(100'000);
        return 0;
      });
      EXPECT_TRUE(use_once(owner.ref(), 20 * mib));
    });
    int status = 0;
    while (WIFSTOPPED(status = status_of(child, WUNTRACED))) {
      sleep(1);
      kill(child, SIGCONT);
    }
    EXPECT_EQ(status, 0);
  });
}

TEST_F(process_fault, a_forked_child_does_not_wait_for_its_parents_threads) {
  in_fresh_process([] {
    const heap owner(on_host());
    const host_server server(server_options().device(host_device));
    const auto use_both = [&] {
      EXPECT_EQ(owner.ref().malloc(100 * mib), nullptr);
      EXPECT_EQ(server.ref().ping(), host_status::timed_out);
    };
    EXPECT_EQ(status_of(fork_to(use_both)), 0);
  });
}

void lose_the_service_thread(const heap& owner) {
  static stall for_good;
  alarm(20);
  for_good.begin();
  set_patience(100ms);
  EXPECT_EQ(owner.ref().malloc(100 * mib), nullptr);
}

TEST_F(process_fault, a_service_thread_that_never_returns_is_reported_at_exit) {
  in_fresh_process([] { lose_the_service_thread(lasting_heap()); },
                   "lanemalloc: the device gave up");
}

TEST_F(process_fault, a_service_thread_that_never_returns_does_not_hang_destruction) {
  in_fresh_process([] { lose_the_service_thread(heap()); }, "lanemalloc: the device gave up");
}

TEST_F(process_fault, exit_while_a_kernel_grows_the_heap) {
  in_fresh_process([] {
    fake_cuda::power_on({.total_bytes = 65'536 * mib});
    const heap& owner = lasting_heap();
    std::thread([ref = owner.ref()] {
      for (int block = 0; block < 10'000; ++block) {
        (void)ref.malloc(mib);
        usleep(100);
      }
    }).detach();
    EXPECT_TRUE(eventually([&] { return fake_cuda::used_bytes(0) > 100 * mib; }));
  });
}

TEST_F(process_fault, after_a_fork_before_first_use_each_process_makes_its_own_heap) {
  in_fresh_process([] {
    const auto use_a_heap = [] { EXPECT_EQ(work(heap().ref(), 100 * mib), 0); };
    const pid_t child = fork_to(use_a_heap);
    use_a_heap();
    EXPECT_EQ(status_of(child), 0);
  });
}

TEST_F(process_fault, a_forked_child_can_exit_and_the_parents_heap_goes_on) {
  in_fresh_process([] {
    static const heap destroyed_at_exit;
    EXPECT_EQ(status_of(fork_to([] {})), 0);
    EXPECT_EQ(work(destroyed_at_exit.ref(), 100 * mib), 0);
  });
}

TEST_F(process_fault, a_forked_child_can_make_a_heap_in_plain_memory) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer allows no new thread after a fork from several";
#endif
  in_fresh_process([] {
    const options plain = options().device(host_device);
    const heap parents(plain);
    EXPECT_EQ(status_of(fork_to([&] { EXPECT_EQ(work(heap(plain).ref(), 100 * mib), 0); })), 0);
  });
}

TEST_F(process_fault, a_stalled_or_full_device_does_not_hold_up_the_other) {
  stall held;
  testing::internal::CaptureStderr();
  {
    const heap first(options().device(0));
    const heap second(options().device(1));
    held.begin();
    auto waiting = std::async(std::launch::async, work, first.ref(), 100 * mib);
    EXPECT_TRUE(eventually([&] { return held.has_caught(); }));
    EXPECT_EQ(work(second.ref(), 100 * mib), 0);
    EXPECT_EQ(fake_cuda::used_bytes(0), 16 * mib);
    held.end();
    EXPECT_EQ(waiting.get(), 0);

    fake_cuda::leave_free(0, 0);
    EXPECT_FALSE(use_once(first.ref(), 500 * mib));
    EXPECT_TRUE(use_once(second.ref(), 500 * mib));
    await_growth(first);
    await_growth(second);
    EXPECT_EQ(fake_cuda::used_bytes(0), first.stats().mapped_bytes);
    EXPECT_EQ(fake_cuda::used_bytes(1), second.stats().mapped_bytes);
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::Not(HasSubstr("gave up")));
}

TEST_F(process_fault, a_block_of_one_device_is_not_freed_by_the_others_heap) {
  const heap first(options().device(0));
  const heap second(options().device(1));
  void* const block = first.ref().malloc(64);
  void* const twin = second.ref().malloc(64);
  second.ref().free(block);
  EXPECT_EQ(first.ref().usable_size(block), 64U);
  EXPECT_EQ(second.ref().usable_size(twin), 64U);
}

}  // namespace
}  // namespace lanemalloc::test
