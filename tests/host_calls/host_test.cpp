// Host calls from CPU threads, and the server's own rules.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "host_calls/device_arena.hpp"
#include "host_calls/suite.hpp"
#include "support/heaps.hpp"

namespace lanemalloc::host_calls {

struct cpu_grid {
  static constexpr int device = host_device;
  static constexpr u32 full = 2048;

  template <class Kernel>
  static u32 failures(u32 count, host_ref host, Kernel kernel) {
    constexpr u32 workers = 8;
    std::atomic<u32> failed = 0;
    std::vector<std::jthread> threads(workers);
    for (u32 worker = 0; worker < workers; ++worker) {
      threads[worker] = std::jthread([&, worker] {
        for (u32 thread = worker; thread < count; thread += workers) {
          if (!kernel(host, thread)) ++failed;
        }
      });
    }
    threads.clear();
    return failed;
  }
};

INSTANTIATE_TYPED_TEST_SUITE_P(cpu, calls, cpu_grid, );

namespace {

using test::error_from;

server_options on_cpu() { return server_options().device(host_device); }

TEST(server, refuses_bad_settings_and_reserved_opcodes) {
  const auto making = [](const server_options& settings) {
    return error_from([&] { const host_server made(settings); });
  };
  EXPECT_THAT(making(on_cpu().ports(0)), HasSubstr("1 to 4096 ports"));
  EXPECT_THAT(making(on_cpu().ports(4097)), HasSubstr("not 4097"));
  EXPECT_THAT(making(on_cpu().patience({})), HasSubstr("above zero"));
  EXPECT_THAT(making(server_options().device(-7)), HasSubstr("not a device"));
  host_server server(on_cpu());
  EXPECT_THAT(error_from([&] { server.handle(1, {}); }), HasSubstr("user_opcode"));
}

TEST(server, a_handler_may_remove_itself_but_not_drain) {
  host_server server(on_cpu());
  server.handle<note>([&](u32) {
    server.handle(note::opcode, {});
    server.drain();
  });
  CaptureStderr();
  EXPECT_EQ(server.ref().call<note>(0).status, host_status::handler_failed);
  EXPECT_EQ(server.ref().call<note>(0).status, host_status::unknown_opcode);
  EXPECT_THAT(GetCapturedStderr(), HasSubstr("cannot drain its own server"));
}

TEST(server, has_handlers_of_its_own) {
  host_server one(on_cpu());
  host_server other(on_cpu());
  one.handle<scramble>([](u32) { return 1; });
  other.handle<scramble>([](u32) { return 2; });
  EXPECT_EQ(one.ref().call<scramble>(0).value, 1U);
  EXPECT_EQ(other.ref().call<scramble>(0).value, 2U);
}

TEST(server, a_forked_child_can_destroy_its_copy) {
  auto server = std::make_unique<host_server>(on_cpu());
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    server.reset();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(server->ref().ping(), host_status::ok);
}

TEST(arena, joins_freed_neighbours_and_keeps_to_its_range) {
  const auto driver = detail::open_host_driver();
  detail::device_arena arena(*driver, 6 * test::mib);
  const auto first = arena.allocate(2 * test::mib);
  const auto second = arena.allocate(2 * test::mib);
  const auto third = arena.allocate(test::mib);
  EXPECT_EQ(arena.allocate(2 * test::mib), 0U);
  EXPECT_FALSE(arena.free(second + 16));
  EXPECT_TRUE(arena.free(first) && arena.free(third) && arena.free(second));
  EXPECT_EQ(arena.allocate(6 * test::mib), first);
}

}  // namespace
}  // namespace lanemalloc::host_calls
