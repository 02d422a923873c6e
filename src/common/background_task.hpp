// Work that may block for good, such as a wait for a kernel, and that its caller must outlive.
#pragma once

#include <pthread.h>

#include <chrono>
#include <functional>
#include <optional>

namespace lanemalloc::detail {

// Runs one piece of work at a time, each on a new thread. One thread at a time may use it.
class background_task {
 public:
  background_task() = default;
  background_task(const background_task&) = delete;
  background_task& operator=(const background_task&) = delete;
  // Waits for the work, however long it takes.
  ~background_task();

  // False if the last work has not ended, or there is no thread to be had. `work` must not throw.
  bool start(std::function<void()> work) noexcept;
  // Whether the work has ended, after waiting this long at most.
  bool wait(std::chrono::seconds patience) noexcept;

 private:
  std::function<void()> work_;
  std::optional<pthread_t> thread_;
};

}  // namespace lanemalloc::detail
