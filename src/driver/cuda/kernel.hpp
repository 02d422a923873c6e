// Runs the library's own kernels in a CUDA context.
#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "driver/cuda/api.hpp"
#include "driver/driver.hpp"

namespace lanemalloc::detail::cuda {

// One thread at a time calls it, with the context current, and always for the same kernel. What it
// makes belongs to the context, so its owner calls `dispose` only if that still exists.
class kernel_runner {
 public:
  explicit kernel_runner(const api& cu) : cu_(&cu) {}

  // Makes whatever is still missing.
  void prepare(const kernel& code);
  void queue_wave(const kernel& code, void* argument);
  // The one member that may run beside the others.
  void wait_for_wave();
  void queue_grid(const kernel& code, void* argument, stream on);
  void follow_grid(stream later) const;
  [[nodiscard]] bool is_capturing(stream on) const;
  void dispose() noexcept;

 private:
  void launch(unsigned blocks, unsigned threads, void* argument, stream on) const;

  const api* cu_;
  std::shared_ptr<const module_handle> module_;
  function function_ = nullptr;
  stream stream_ = nullptr;
  event queued_ = nullptr;
  std::atomic<bool> has_wave_{false};
};

// Queues the kernels of one image in the program's streams, for any thread. As above, the context
// must be current, and must still exist for `dispose`.
class grid_runner {
 public:
  explicit grid_runner(const api& cu) : cu_(&cu) {}

  void queue(const kernel& code, void* argument, std::size_t threads, stream on);
  void dispose() noexcept;

 private:
  function load(const kernel& code);

  const api* cu_;
  std::mutex mutex_;
  std::shared_ptr<const module_handle> module_;
  std::map<std::string_view, function> functions_;
};

}  // namespace lanemalloc::detail::cuda
