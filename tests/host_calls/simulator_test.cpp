// Conversations between simulated waves and the real dispatcher. The simulator throws on a
// deadlock.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <lanemalloc/rpc/conversation.hpp>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "host_calls/call_dispatcher.hpp"
#include "support/simulator/platform.hpp"
#include "support/simulator/scheduler.hpp"

namespace lanemalloc::detail::rpc {
namespace {

constexpr u32 port_count = 2;
constexpr u32 resident_waves = 4;
constexpr u32 seed_count = 3;
constexpr u32 echo = user_opcode(1);
constexpr u32 tally = user_opcode(2);

// The simulated host looks about 40 times in a millisecond.
void advance_clock(void* mailbox) {
  host_platform::fetch_add(&static_cast<call_mailbox*>(mailbox)->clock, 1U, order::relaxed);
}
constexpr u32 ample_ticks = 1'000'000;

template <class Platform>
class conversations : public testing::Test {
 protected:
  static constexpr u32 threads = 6 * Platform::wave_size;

  conversations() {
    device_.state = {reinterpret_cast<call_mailbox*>(mailbox_), port_count, ample_ticks, 0, 0};
    host_.set_handler(echo, [this](host_request& request) {
      most_lanes_ = std::max(most_lanes_, count_bits(request.lanes()));
      request.for_each_lane([&](unsigned lane) {
        request.send(lane, request.received(lane).data(), request.received(lane).size());
      });
    });
    host_.set_handler(tally, typed_handler<void(u32)>::around([this](u32 at) { ++heard_.at(at); }));
  }

  void launch(const std::function<void(u32)>& kernel, bool is_served = true) {
    const auto host = [&] {
      advance_clock(mailbox_);
      if (is_served) serve();
    };
    simulator::launch({Platform::wave_size, resident_waves, threads, ++seed_}, kernel, host);
    for (const port_lock& lock : device_.locks) EXPECT_EQ(lock.word & port_lock::held, 0U);
  }

  // The text's length, up to four buffers, depends on `number`. Inlined, so that each call site
  // gathers lanes of its own.
  LANEMALLOC_ALWAYS_INLINE void expect_echo(u32 number, host_status expected = host_status::ok) {
    std::string text(number * 29 % 256, '\0');
    std::ranges::generate(text, [next = number]() mutable { return static_cast<char>(next++); });
    std::string echoed(text.size(), '\0');
    conversation<Platform> talk(&device_, echo);
    talk.send(text.data(), text.size());
    talk.receive(echoed.data(), echoed.size());
    EXPECT_EQ(talk.status(), expected) << "with seed " << seed_;
    EXPECT_TRUE(expected != host_status::ok || echoed == text) << "with seed " << seed_;
  }

  LANEMALLOC_ALWAYS_INLINE host_status post(u32 opcode, u32 thread) {
    conversation<Platform> talk(&device_, opcode);
    talk.send(&thread, sizeof thread);
    talk.close();
    return talk.status();
  }

  call_dispatcher& host() { return host_; }
  void serve() { host_.serve(); }
  void* mailbox() { return mailbox_; }
  void set_patience(u32 ticks) { device_.state.patience_ticks = ticks; }
  std::vector<u32> take_heard() { return std::exchange(heard_, std::vector<u32>(threads)); }
  [[nodiscard]] u32 most_lanes() const { return most_lanes_; }

 private:
  alignas(line_bytes) unsigned char mailbox_[call_dispatcher::mailbox_bytes(port_count)] = {};
  struct {
    call_state state;
    port_lock locks[port_count];
  } device_{};
  call_dispatcher host_{mailbox_, port_count};
  std::vector<u32> heard_ = std::vector<u32>(threads);
  u64 seed_ = 0;
  u32 most_lanes_ = 0;
};

using wave_sizes = testing::Types<simulator::wave32, simulator::wave64>;
TYPED_TEST_SUITE(conversations, wave_sizes, );

TYPED_TEST(conversations, a_port_serves_a_whole_wave) {
  for (u32 seed = 0; seed < seed_count; ++seed) {
    this->launch([&](u32 thread) { this->expect_echo(thread); });
  }
  EXPECT_EQ(this->most_lanes(), TypeParam::wave_size);
}

TYPED_TEST(conversations, divergent_lanes_with_fewer_ports_than_waves_cannot_deadlock) {
  static_assert(port_count < resident_waves);
  for (u32 seed = 0; seed < seed_count; ++seed) {
    this->launch([&](u32 thread) {
      EXPECT_TRUE(thread % 2 != 0 || this->post(tally, thread) == host_status::ok);
      for (u32 round = 0; round < thread % 3; ++round) this->expect_echo(thread + round);
      // Two opcodes share a port here.
      EXPECT_EQ(this->post(thread % 2 == 0 ? echo : tally, thread), host_status::ok);
    });
    this->serve();
    EXPECT_EQ(this->take_heard(), std::vector<u32>(this->threads, 1));
  }
}

// Conversations tell servers apart by the mebibyte that they start in.
struct alignas(1U << 20) one_port_server {
  call_state state{reinterpret_cast<call_mailbox*>(mailbox), 1, ample_ticks, 0, 0};
  port_lock lock{};
  alignas(line_bytes) unsigned char mailbox[call_dispatcher::mailbox_bytes(1)] = {};
  call_dispatcher host{mailbox, 1};
};

// In lockstep and without turns, two waves each hold one port while they wait for the other.
TYPED_TEST(conversations, lanes_of_one_call_each_reach_the_server_that_they_name) {
  const std::unique_ptr<one_port_server> servers[] = {std::make_unique<one_port_server>(),
                                                      std::make_unique<one_port_server>()};
  for (u32 number = 0; number < 2; ++number) {
    servers[number]->host.set_handler(echo, typed_handler<u32()>::around([=] { return number; }));
  }
  const auto ask = [&](u32 thread) {
    conversation<TypeParam> talk(&servers[thread % 2]->state, echo);
    u32 number = 2;
    talk.receive(&number, sizeof number);
    EXPECT_EQ(number, thread % 2);
  };
  for (u32 seed = 1; seed <= seed_count; ++seed) {
    simulator::launch({TypeParam::wave_size, resident_waves, this->threads, seed}, ask, [&] {
      for (const auto& server : servers) advance_clock(server->mailbox);
      for (const auto& server : servers) server->host.serve();
    });
  }
}

TYPED_TEST(conversations, a_threads_posts_are_served_in_order) {
  std::vector<u32> next(this->threads);
  this->host().set_handler(tally, typed_handler<void(u32)>::around([&](u32 number) {
                             EXPECT_EQ(next[number / 4]++, number % 4);
                           }));
  this->launch([&](u32 thread) {
    for (u32 round = 0; round < 4; ++round) this->post(tally, (thread * 4) + round);
  });
  this->serve();
  EXPECT_EQ(next, std::vector<u32>(this->threads, 4));
}

TYPED_TEST(conversations, the_time_for_which_the_host_is_stopped_costs_no_patience) {
  this->set_patience(2);
  advance_clock(this->mailbox());
  simulator::launch(
      {1, 1, 1, 1}, [&](u32 thread) { this->expect_echo(thread + 1); },
      [&] {
        TypeParam::pause(20 * call_state::look_ns);
        this->serve();
      });
}

TYPED_TEST(conversations, a_stalled_host_loses_no_accepted_post_and_confuses_no_later_caller) {
  testing::internal::CaptureStderr();
  std::vector<u32> accepted(this->threads);
  this->set_patience(1);
  this->launch(
      [&](u32 thread) { accepted[thread] = this->post(tally, thread) == host_status::ok ? 1 : 0; },
      false);
  this->serve();
  EXPECT_GT(std::ranges::count(accepted, 1), 0);
  EXPECT_EQ(this->take_heard(), accepted);

  this->launch([&](u32 thread) { this->expect_echo(thread + 3, host_status::timed_out); }, false);
  this->set_patience(ample_ticks);
  this->launch([&](u32 thread) { this->expect_echo(thread); });
  EXPECT_NE(testing::internal::GetCapturedStderr().find("gave up"), std::string::npos);
}

}  // namespace
}  // namespace lanemalloc::detail::rpc
