// Both ends of a channel, on simulated waves.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/platform/backoff.hpp>
#include <lanemalloc/platform/wave.hpp>
#include <lanemalloc/rpc/client.hpp>
#include <lanemalloc/rpc/server.hpp>
#include <stdexcept>
#include <utility>
#include <vector>

#include "support/simulator/platform.hpp"
#include "support/simulator/scheduler.hpp"

namespace lanemalloc::detail::rpc {
namespace {

constexpr u32 port_count = 2;
constexpr u32 wave_count = 3;
constexpr u32 schedule_count = 3;
// Above any sum of the simulator's stalls.
constexpr u64 ample_ns = 10'000'000'000;
constexpr u64 brief_ns = 100'000;

constexpr u32 answering = 1;
constexpr u32 throwing = 2;
constexpr u32 unheard_of = 3;

constexpr u64 answer_to(u64 question) { return ~question * 0x9e3779b97f4a7c15U; }

template <class Platform>
class channels : public ::testing::Test {
 protected:
  static constexpr u32 threads = wave_count * Platform::wave_size;

  // The message is the thread's number, with the round above it.
  static u64 question(u32 thread, u32 round = 0) { return (u64{round} << 32) | thread; }

  void launch(const std::function<void(u32)>& kernel, bool is_served = true) {
    std::function<void()> host;
    if (is_served) host = [this] { serve<Platform>(ports_, handler()); };
    simulator::launch({Platform::wave_size, wave_count, threads, ++seed_}, kernel, host);
    for (const u32 lock : locks_) EXPECT_EQ(lock, 0U) << "with seed " << seed_;
  }

  // Lanes with different keys call apart. Only success may change a lane's message.
  void expect_call(status expected, u32 opcode, u64 asked, u32 key = 0) {
    u64 message = asked;
    const u64 patience_ns = expected == status::timed_out ? brief_ns : ample_ns;
    const auto lanes = wave<Platform>::active(key);
    Platform::in_turns(key, [&] {
      EXPECT_EQ(caller().call(lanes, opcode, message, backoff<Platform>(patience_ns, 8000)),
                expected)
          << "with seed " << seed_;
    });
    EXPECT_EQ(message, expected == status::ok ? answer_to(asked) : asked) << "with seed " << seed_;
  }

  bool post(u32 thread, u64 patience_ns) {
    return caller().post(wave<Platform>::active(), answering, question(thread),
                         backoff<Platform>(patience_ns, 8000));
  }

  // For when no kernel is running.
  u32 serve_now() { return serve(ports_, handler()); }

  // How often the host has seen each thread's message, since this was last asked.
  std::vector<u32> take_heard() { return std::exchange(heard_, std::vector<u32>(threads)); }
  [[nodiscard]] u32 most_lanes_in_a_call() const { return most_lanes_; }

 private:
  client<Platform> caller() { return {ports_, locks_}; }

  auto handler() {
    return [this](port& called) {
      most_lanes_ = std::max(most_lanes_, count_bits(called.lanes));
      // Written whatever the opcode, so that a caller that reads a failed call's packet is caught.
      for (u64 rest = called.lanes; rest != 0; rest &= rest - 1) {
        packet& each = called.packets[lowest_bit(rest)];
        ++heard_.at(static_cast<u32>(each.get<u64>()));
        each.put(answer_to(each.get<u64>()));
      }
      if (called.opcode == throwing) throw std::runtime_error("as asked");
      return called.opcode == answering ? status::ok : status::unknown_opcode;
    };
  }

  alignas(64) unsigned char memory_[channel::bytes(port_count)] = {};
  channel ports_{memory_, port_count};
  u32 locks_[port_count] = {};
  u64 seed_ = 0;
  std::vector<u32> heard_ = std::vector<u32>(threads);
  u32 most_lanes_ = 0;
};

using wave_sizes = ::testing::Types<simulator::wave32, simulator::wave64>;
TYPED_TEST_SUITE(channels, wave_sizes, );

TYPED_TEST(channels, each_lane_of_a_wave_gets_its_own_answer) {
  for (u32 round = 0; round < schedule_count; ++round) {
    this->launch([&](u32 thread) {
      this->expect_call(status::ok, answering, this->question(thread, round));
    });
    EXPECT_EQ(this->take_heard(), std::vector<u32>(this->threads, 1));
  }
  EXPECT_EQ(this->most_lanes_in_a_call(), TypeParam::wave_size);
}

TYPED_TEST(channels, divergent_lanes_share_fewer_ports_than_waves) {
  static_assert(port_count < wave_count);
  std::vector<u32> calls(this->threads);
  for (u32 thread = 0; thread < this->threads; ++thread) calls[thread] = thread % 3;
  for (u32 seed = 0; seed < schedule_count; ++seed) {
    this->launch([&](u32 thread) {
      for (u32 round = 0; round < calls[thread]; ++round) {
        this->expect_call(status::ok, answering, this->question(thread, round), thread % 2);
      }
    });
    EXPECT_EQ(this->take_heard(), calls);
  }
}

TYPED_TEST(channels, every_post_is_served_once) {
  for (u32 seed = 0; seed < schedule_count; ++seed) {
    this->launch([&](u32 thread) { EXPECT_TRUE(this->post(thread, ample_ns)); });
    EXPECT_EQ(this->take_heard(), std::vector<u32>(this->threads, 1));
  }
}

TYPED_TEST(channels, posts_that_found_a_port_are_served_after_the_kernel_ends) {
  for (u32 seed = 0; seed < schedule_count; ++seed) {
    std::vector<u32> sent(this->threads);
    this->launch([&](u32 thread) { sent[thread] = this->post(thread, brief_ns) ? 1 : 0; }, false);
    EXPECT_EQ(this->serve_now(), port_count);
    EXPECT_EQ(this->take_heard(), sent);
    EXPECT_EQ(this->serve_now(), 0U);
  }
}

TYPED_TEST(channels, an_unknown_opcode_is_reported_to_every_lane) {
  for (u32 seed = 0; seed < schedule_count; ++seed) {
    this->launch([&](u32 thread) {
      this->expect_call(status::unknown_opcode, unheard_of, this->question(thread));
    });
  }
}

TYPED_TEST(channels, a_handler_that_throws_fails_only_its_own_call) {
  for (u32 seed = 0; seed < schedule_count; ++seed) {
    this->launch([&](u32 thread) {
      const bool throws = thread % 2 == 0;
      this->expect_call(throws ? status::handler_failed : status::ok, throws ? throwing : answering,
                        this->question(thread), thread % 2);
    });
  }
}

TYPED_TEST(channels, a_stalled_server_times_out_and_its_late_answers_reach_nobody) {
  for (u32 seed = 0; seed < schedule_count; ++seed) {
    this->launch(
        [&](u32 thread) {
          this->expect_call(status::timed_out, answering, this->question(thread));
        },
        false);
    this->launch(
        [&](u32 thread) { this->expect_call(status::ok, answering, this->question(thread, 1)); });
  }
}

}  // namespace
}  // namespace lanemalloc::detail::rpc
