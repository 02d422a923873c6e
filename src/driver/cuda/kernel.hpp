// Runs the library's own kernel in a CUDA context.
#pragma once

#include <atomic>
#include <memory>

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

}  // namespace lanemalloc::detail::cuda
