// What the host does to a heap while the soak's kernels run.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/heap.hpp>
#include <thread>

namespace lanemalloc::endurance {

// Until it is finished, a thread trims the heap and takes blocks of its own. If it `squeezes`, it
// also moves the limit about in the upper half of its range.
class meddler {
 public:
  meddler(const heap& used, detail::u64 limit, bool squeezes, detail::u32 seed)
      : work_(std::async(std::launch::async, &meddler::run, this, std::cref(used), limit, squeezes,
                         detail::rng(seed))) {}
  meddler(const meddler&) = delete;
  meddler& operator=(const meddler&) = delete;
  ~meddler() { stop(); }

  // Returns the bytes that went back to the device before this call.
  detail::u64 finish() {
    stop();
    return work_.get();
  }

 private:
  // Relaxed: the flag carries no data.
  void stop() { is_over_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool is_over() const { return is_over_.load(std::memory_order_relaxed); }

  detail::u64 run(const heap& used, detail::u64 limit, bool squeezes, detail::rng random) const {
    detail::u64 trimmed = 0;
    while (!is_over()) {
      std::this_thread::sleep_for(std::chrono::microseconds(500 + random.below(2000)));
      if (squeezes) used.set_limit(limit - (limit / 16 * random.below(8)));
      void* const own = used.malloc(detail::u64{1} << random.below(20));
      const detail::u64 bytes = used.trim();
      if (!is_over()) trimmed += bytes;
      used.free(own);
    }
    used.set_limit(limit);
    return trimmed;
  }

  std::atomic<bool> is_over_ = false;
  std::future<detail::u64> work_;
};

}  // namespace lanemalloc::endurance
