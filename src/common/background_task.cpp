#include "common/background_task.hpp"

#include <ctime>
#include <utility>

#include "common/library_thread.hpp"

namespace lanemalloc::detail {

background_task::~background_task() {
  if (thread_) pthread_join(*thread_, nullptr);
}

bool background_task::start(std::function<void()> work) noexcept {
  if (!wait({})) return false;
  work_ = std::move(work);
  const auto run = [](void* self) -> void* {
    // Its maker names it too, but perhaps only after the work has asked `is_library_thread`.
    pthread_setname_np(pthread_self(), task_thread_name);
    static_cast<background_task*>(self)->work_();
    return nullptr;
  };
  pthread_t started{};
  if (start_library_thread(started, task_thread_name, run, this) == 0) thread_ = started;
  return thread_.has_value();
}

// In steps, so that the time for which the process is stopped counts as one step at most.
bool background_task::wait(std::chrono::seconds patience) noexcept {
  if (thread_ && pthread_tryjoin_np(*thread_, nullptr) == 0) thread_.reset();
  for (auto left = patience.count(); thread_ && left > 0; --left) {
    timespec deadline{};
    clock_gettime(CLOCK_REALTIME, &deadline);
    ++deadline.tv_sec;
    if (pthread_timedjoin_np(*thread_, nullptr, &deadline) == 0) thread_.reset();
  }
  return !thread_;
}

}  // namespace lanemalloc::detail
