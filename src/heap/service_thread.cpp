#include "heap/service_thread.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <lanemalloc/heap.hpp>
#include <map>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "common/immortal.hpp"
#include "common/library_thread.hpp"

namespace lanemalloc::detail {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

// A device cannot wake a thread, so the thread polls. Requests come in bursts: it spins for a while
// after one, and then sleeps for a fraction of the time that it has been idle.
constexpr clock::duration spin_time = 2ms;
constexpr clock::duration longest_sleep = 4ms;  // a wake-up can cost 20 us of CPU time
constexpr int idle_time_per_sleep = 32;

constinit thread_local std::atomic<std::uint64_t>* own_progress = nullptr;

}  // namespace

// `mutex_` is never held across a driver call, by this thread or by any other, so no heap's
// creation or destruction can delay another's growth.
class service_thread {
 public:
  explicit service_thread(bool keeps_time) : keeps_time_(keeps_time) {
    const auto start = [](void* self) -> void* {
      static_cast<service_thread*>(self)->run();
      return nullptr;
    };
    const char* const name = keeps_time ? ticking_thread_name : polling_thread_name;
    if (const int failure = start_library_thread(thread_, name, start, this); failure != 0) {
      throw error("lanemalloc: cannot start the service thread: " +
                  std::generic_category().message(failure));
    }
  }
  service_thread(const service_thread&) = delete;
  service_thread& operator=(const service_thread&) = delete;

  ~service_thread() {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_one();
    pthread_join(thread_, nullptr);
  }

  void add(service_client& client) {
    const std::scoped_lock lock(mutex_);
    clients_.push_back(&client);
    last_work_ = clock::now();  // a new heap's first kernel is likely to follow, and to grow it
    wake_.notify_one();
  }

  void remove(service_client& client) {
    std::unique_lock lock(mutex_);
    std::erase(clients_, &client);
    served_.wait(lock, [&] { return serving_ != &client; });
  }

  // Relaxed: the count carries no data.
  [[nodiscard]] std::uint64_t progress() const { return progress_.load(std::memory_order_relaxed); }

 private:
  void run() {
    own_progress = &progress_;
    std::unique_lock lock(mutex_);
    for (serve_each(lock); !stopping_; serve_each(lock)) {
      const clock::duration idle = clock::now() - last_work_;
      if (keeps_time_) {
        wake_.wait_for(lock, tick, [this] { return stopping_; });
      } else if (idle < spin_time) {
        lock.unlock();
        std::this_thread::yield();
        lock.lock();
      } else {
        wake_.wait_for(lock, std::min(idle / idle_time_per_sleep, longest_sleep));
      }
    }
  }

  // The list can change while the lock is dropped. At worst a client is skipped until next time.
  void serve_each(std::unique_lock<std::mutex>& lock) {
    // NOLINTNEXTLINE(modernize-loop-convert): iterators would not survive the change.
    for (std::size_t index = 0; index < clients_.size(); ++index) {
      service_client* client = serving_ = clients_[index];
      lock.unlock();
      const bool worked = client->serve();
      note_service_progress();
      lock.lock();
      serving_ = nullptr;
      served_.notify_all();
      if (worked) last_work_ = clock::now();
    }
  }

  bool keeps_time_;
  std::atomic<std::uint64_t> progress_ = 0;

  std::mutex mutex_;  // guards all below but `thread_`
  std::condition_variable wake_;
  std::condition_variable served_;
  std::vector<service_client*> clients_;
  service_client* serving_ = nullptr;
  clock::time_point last_work_ = clock::now();
  bool stopping_ = false;
  pthread_t thread_{};
};

namespace {

std::shared_ptr<service_thread> thread_for(int device) {
  struct thread_table {
    std::mutex mutex;
    // By process too: a forked child has its parent's entries, but not their threads.
    std::map<std::pair<pid_t, int>, std::weak_ptr<service_thread>> threads;
  };
  // Never destroyed: an exit handler may still make a heap.
  auto& all = immortal<thread_table>();

  const std::scoped_lock lock(all.mutex);
  std::weak_ptr<service_thread>& slot = all.threads[{getpid(), device}];
  std::shared_ptr<service_thread> thread = slot.lock();
  if (!thread) slot = thread = std::make_shared<service_thread>(device == every_tick);
  return thread;
}

}  // namespace

service_registration::service_registration(int device, service_client& client)
    : thread_(thread_for(device)), client_(&client) {
  thread_->add(client);
}

service_registration::service_registration(service_client& client)
    : thread_(std::make_shared<service_thread>(false)), client_(&client) {
  thread_->add(client);
}

service_registration::~service_registration() { thread_->remove(*client_); }

std::uint64_t service_registration::progress() const { return thread_->progress(); }

void note_service_progress() noexcept {
  if (own_progress != nullptr) own_progress->fetch_add(1, std::memory_order_relaxed);
}

}  // namespace lanemalloc::detail
