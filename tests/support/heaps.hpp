// What the tests of whole heaps share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdlib>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/lanemalloc.hpp>
#include <lanemalloc/link/protocol.hpp>
#include <lanemalloc/platform/host.hpp>
#include <string>

#include "heap/option_table.hpp"
#include "support/eventually.hpp"
#include "support/link_of.hpp"

namespace lanemalloc::test {

constexpr std::size_t mib = std::size_t{1} << 20;

inline options on_host() { return options().device(host_device); }

// The message of the `error` that `action` throws.
template <class Action>
std::string error_from(Action action) {
  try {
    action();
  } catch (const error& thrown) {
    EXPECT_THAT(thrown.what(), testing::StartsWith("lanemalloc: "));
    return thrown.what();
  }
  return "nothing was thrown";
}

inline std::string error_making(const options& settings) {
  return error_from([&] { const heap made(settings); });
}

// Keeps the developer's own settings out of a test, and the test's out of the next.
class clean_environment : public testing::Test {
 protected:
  clean_environment() { clear(); }
  ~clean_environment() override { clear(); }

 private:
  static void clear() {
    for (const detail::option& entry : detail::option_table()) unsetenv(entry.variable);
  }
};

// No kernel waits for growth ahead of need, so a heap's size may change after the last one has
// ended. This waits until the host has answered every request.
inline void await_growth(const detail::link_state& link) {
  using platform = detail::host_platform;
  const detail::rpc::channel channel(link.box->channel, detail::link_port_count);
  for (detail::u32 port = 0; port < detail::link_port_count; ++port) {
    // The acquire pairs with the release in rpc::serve.
    EXPECT_TRUE(eventually([&] {
      return platform::load(channel.reply(port), detail::order::acquire) ==
             platform::load(channel.request(port), detail::order::relaxed);
    }));
  }
}

// For a heap in memory that the CPU can reach.
inline void await_growth(const heap& owner) { await_growth(*link_of(owner)); }

// Speaks the link protocol by hand, to a heap in memory that the CPU can reach, so that a test
// chooses the exact request. Sizes are bytes of pages, without metadata.
class scripted_device {
 public:
  explicit scripted_device(const heap& owner) : box_(link_of(owner)->box) {}

  // Pairs with the host's release of its `host_state`.
  [[nodiscard]] std::size_t mapped() const {
    return std::size_t{platform::load(&box_->host_side.mapped_pages, detail::order::acquire)} *
           detail::page_bytes;
  }
  [[nodiscard]] std::size_t ceiling() const {
    return std::size_t{box_->host_side.ceiling_pages} * detail::page_bytes;
  }

  // Returns what is mapped afterwards.
  std::size_t grow(std::size_t least, std::size_t wanted = 0) {
    const detail::growth_request request{
        static_cast<detail::u32>(detail::pages_for(least)),
        static_cast<detail::u32>(detail::pages_for(std::max(least, wanted)))};
    EXPECT_EQ(call(static_cast<detail::u32>(detail::link_opcode::grow), request),
              detail::rpc::status::ok);
    return mapped();
  }

  detail::rpc::status call(detail::u32 opcode, detail::growth_request request) {
    const detail::rpc::channel channel(box_->channel, detail::link_port_count);
    constexpr detail::u32 lane = 37;
    detail::rpc::port& port = *channel.at(0);
    port.lanes = detail::bit_at(lane);
    port.opcode = opcode;
    port.packets[lane].put(request);
    // The release and the acquire pair with those in rpc::serve.
    const detail::u32 turn = platform::load(channel.request(0), detail::order::relaxed) + 1;
    platform::store(channel.request(0), turn, detail::order::release);
    const bool answered = eventually(
        [&] { return platform::load(channel.reply(0), detail::order::acquire) == turn; });
    return answered ? port.result : detail::rpc::status::timed_out;
  }

  // Posts one failed request, and has the host print it.
  void report_failure(std::size_t bytes) {
    platform::store(&box_->log.failures.largest_bytes, detail::u64{bytes}, detail::order::relaxed);
    platform::store(&box_->log.failures.failed_requests, detail::u64{1}, detail::order::release);
    EXPECT_EQ(call(static_cast<detail::u32>(detail::link_opcode::report), {}),
              detail::rpc::status::ok);
  }

  // Relaxed: the flag carries no data.
  void give_up() { platform::store(&box_->host_side.gave_up, 1U, detail::order::relaxed); }

 private:
  using platform = detail::host_platform;

  detail::mailbox* box_;
};

}  // namespace lanemalloc::test
