#include "heap/service_thread.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <optional>
#include <string>

#include "support/heaps.hpp"

namespace lanemalloc::test {
namespace {

using detail::service_registration;

// Notes who serves it. The release of `thread_` pairs with the acquire in `server`.
class witness final : public detail::service_client {
 public:
  bool serve() noexcept override {
    if (thread_.load(std::memory_order_relaxed) != 0) return false;
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked_);
    thread_.store(gettid(), std::memory_order_release);
    return true;
  }

  [[nodiscard]] pid_t server() const {
    EXPECT_TRUE(eventually([&] { return thread_.load(std::memory_order_acquire) != 0; }));
    return thread_.load(std::memory_order_acquire);
  }
  [[nodiscard]] bool server_blocks(int signal) const {
    return server() != 0 && sigismember(&blocked_, signal) == 1;
  }

 private:
  std::atomic<pid_t> thread_ = 0;
  sigset_t blocked_{};
};

bool is_running(pid_t thread) {
  return std::filesystem::exists(std::filesystem::path("/proc/self/task") / std::to_string(thread));
}

TEST(service_thread, there_is_one_for_each_device_until_its_last_client_goes) {
  witness first;
  witness second;
  witness elsewhere;
  std::optional<service_registration> a(std::in_place, 0, first);
  std::optional<service_registration> b(std::in_place, 0, second);
  const service_registration c(1, elsewhere);
  EXPECT_EQ(first.server(), second.server());
  EXPECT_NE(first.server(), elsewhere.server());

  a.reset();
  EXPECT_TRUE(is_running(second.server()));
  b.reset();
  EXPECT_TRUE(eventually([&] { return !is_running(second.server()); }));
  EXPECT_TRUE(is_running(elsewhere.server()));

  witness later;
  const service_registration d(0, later);
  EXPECT_NE(later.server(), 0);
}

TEST(service_thread, takes_no_signals_and_leaves_its_makers_mask_alone) {
  witness client;
  const service_registration registered(0, client);
  for (const int signal : {SIGINT, SIGTERM, SIGALRM, SIGUSR1}) {
    EXPECT_TRUE(client.server_blocks(signal)) << signal;
  }
  sigset_t mine;
  pthread_sigmask(SIG_SETMASK, nullptr, &mine);
  EXPECT_EQ(sigismember(&mine, SIGUSR1), 0);
}

}  // namespace
}  // namespace lanemalloc::test
