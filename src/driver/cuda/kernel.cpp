#include "driver/cuda/kernel.hpp"

#include <algorithm>
#include <lanemalloc/heap.hpp>
#include <limits>
#include <map>
#include <mutex>
#include <utility>

#include "common/immortal.hpp"
#include "driver/cuda/context.hpp"

namespace lanemalloc::detail::cuda {
namespace {

constexpr unsigned warp_size = 32;
// Enough to keep the memory of any card busy.
constexpr unsigned grid_blocks = 512;
constexpr unsigned grid_block_threads = 256;
// The driver takes the nearest that the device has.
constexpr int highest_priority = std::numeric_limits<short>::min();

// Loading or unloading a module waits for every kernel of its context, so its heaps share one.
struct module_registry {
  std::mutex mutex;  // never held across a driver call
  // By context and image.
  std::map<std::pair<std::uint64_t, const char*>, std::weak_ptr<const module_handle>> loaded;
};

// Never destroyed: heaps are made and destroyed in exit handlers too.
module_registry& modules() { return immortal<module_registry>(); }

std::shared_ptr<const module_handle> share_module(const api& cu, const kernel& code) {
  const std::optional<device_context> current = current_cuda_context();
  std::unique_lock lock(modules().mutex);
  const std::pair key(current ? current->id : 0, code.image.data());
  if (auto shared = current ? modules().loaded[key].lock() : nullptr) return shared;
  lock.unlock();

  auto loaded = std::make_shared<module_handle>();
  const result status = cu.module_load(loaded.get(), code.image.data());
  if (status != success && code.image.empty()) {
    throw error("lanemalloc: this call runs a kernel, and the library was built without nvcc");
  }
  check(status, "cuModuleLoadData");
  lock.lock();
  if (current) modules().loaded[key] = loaded;
  return loaded;
}

void drop_module(const api& cu, std::shared_ptr<const module_handle>& shared) noexcept {
  std::unique_lock lock(modules().mutex);
  module_handle unshared = shared.use_count() == 1 ? *shared : nullptr;
  shared.reset();
  lock.unlock();
  if (unshared != nullptr) cu.module_unload(unshared);
}

}  // namespace

void kernel_runner::prepare(const kernel& code) {
  if (module_ == nullptr) module_ = share_module(*cu_, code);
  if (function_ == nullptr) {
    check(cu_->module_get_function(&function_, *module_, code.name), "cuModuleGetFunction");
  }
  // A warp on this stream gets the next room that a running kernel leaves.
  if (stream_ == nullptr) {
    check(cu_->stream_create_with_priority(&stream_, stream_non_blocking, highest_priority),
          "cuStreamCreateWithPriority");
  }
  if (queued_ == nullptr) {
    check(cu_->event_create(&queued_, event_without_timing), "cuEventCreate");
  }
}

void kernel_runner::queue_wave(const kernel& code, void* argument) {
  prepare(code);
  launch(1, warp_size, argument, stream_);
  has_wave_ = true;
}

void kernel_runner::wait_for_wave() {
  check(cu_->stream_synchronize(stream_), "cuStreamSynchronize");
  has_wave_ = false;
}

void kernel_runner::queue_grid(const kernel& code, void* argument, stream on) {
  prepare(code);
  const bool is_captured = is_capturing(on);
  if (has_wave_ && !is_captured) {
    check(cu_->event_record(queued_, stream_), "cuEventRecord");
    check(cu_->stream_wait_event(on, queued_, 0), "cuStreamWaitEvent");
  }
  launch(grid_blocks, grid_block_threads, argument, on);
  // Waiting for a captured launch would draw the private stream into the capture.
  if (is_captured) return;
  check(cu_->event_record(queued_, on), "cuEventRecord");
  check(cu_->stream_wait_event(stream_, queued_, 0), "cuStreamWaitEvent");
}

// An event that was never recorded holds nothing up, and a graph cannot wait for one from outside.
void kernel_runner::follow_grid(stream later) const {
  if (queued_ == nullptr || is_capturing(later)) return;
  check(cu_->stream_wait_event(later, queued_, 0), "cuStreamWaitEvent");
}

bool kernel_runner::is_capturing(stream on) const {
  int capture = capture_status_none;
  check(cu_->stream_is_capturing(on, &capture), "cuStreamIsCapturing");
  return capture != capture_status_none;
}

void kernel_runner::launch(unsigned blocks, unsigned threads, void* argument, stream on) const {
  check(cu_->launch(function_, blocks, 1, 1, threads, 1, 1, 0, on, &argument, nullptr),
        "cuLaunchKernel");
}

void kernel_runner::dispose() noexcept {
  if (queued_ != nullptr) cu_->event_destroy(queued_);
  if (stream_ != nullptr) cu_->stream_destroy(stream_);
  drop_module(*cu_, module_);
}

void grid_runner::queue(const kernel& code, void* argument, std::size_t threads, stream on) {
  const auto blocks = static_cast<unsigned>(std::min<std::size_t>(
      (threads + grid_block_threads - 1) / grid_block_threads, std::numeric_limits<int>::max()));
  check(cu_->launch(load(code), blocks, 1, 1, grid_block_threads, 1, 1, 0, on, &argument, nullptr),
        "cuLaunchKernel");
}

function grid_runner::load(const kernel& code) {
  const std::scoped_lock lock(mutex_);
  if (module_ == nullptr) module_ = share_module(*cu_, code);
  function& found = functions_[code.name];
  if (found == nullptr) {
    check(cu_->module_get_function(&found, *module_, code.name), "cuModuleGetFunction");
  }
  return found;
}

void grid_runner::dispose() noexcept { drop_module(*cu_, module_); }

}  // namespace lanemalloc::detail::cuda
