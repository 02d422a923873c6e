#include "runtime/errand_runner.hpp"

#include <algorithm>
#include <lanemalloc/platform/host.hpp>
#include <string_view>

#include "runtime/errand.hpp"

namespace lanemalloc::detail {

std::string_view errand_image();
std::string_view errand_code_objects();

const kernel& errand_kernel() {
  static const kernel embedded{.image = errand_image(),
                               .name = "lanemalloc_errand",
                               .on_host =
                                   [](const void* task) {
                                     run_errand<host_platform>(*static_cast<const errand*>(task), 0,
                                                               1);
                                   },
                               .amd_images = errand_code_objects()};
  return embedded;
}

errand_runner::errand_runner(driver& device, void* handle, shared_memory result)
    : driver_(&device), handle_(handle), result_(result) {
  device.prepare(errand_kernel());
}

void* errand_runner::allocate(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  errand task{.kind = errand_kind::allocate,
              .handle = handle_,
              .argument = bytes,
              .result = reinterpret_cast<u64*>(result_.device)};
  driver_->run_wave(errand_kernel(), &task);
  return reinterpret_cast<void*>(*static_cast<const u64*>(result_.host));
}

void errand_runner::free(void* block) {
  const std::scoped_lock lock(mutex_);
  errand task{
      .kind = errand_kind::free, .handle = handle_, .argument = reinterpret_cast<u64>(block)};
  driver_->run_wave(errand_kernel(), &task);
}

void errand_runner::trim(std::span<const extent> pieces, trim_cause cause) {
  const std::scoped_lock lock(mutex_);
  // A trim must not overlap a reset, and only the program knows when its graph runs.
  if (is_reset_in_graph_ && cause != trim_cause::request) return;
  while (!pieces.empty()) {
    const std::size_t count = std::min<std::size_t>(pieces.size(), errand::most_pieces);
    errand task{.kind = errand_kind::trim,
                .keeps_quarantine = cause == trim_cause::idleness,
                .handle = handle_,
                .argument = count};
    std::ranges::copy(pieces.first(count), std::begin(task.pieces));
    driver_->run_wave(errand_kernel(), &task);
    pieces = pieces.subspan(count);
  }
}

void errand_runner::reset(void* stream) {
  const std::scoped_lock lock(mutex_);
  errand task{.kind = errand_kind::reset, .handle = handle_};
  if (driver_->is_capturing(stream)) is_reset_in_graph_ = true;
  driver_->queue_grid(errand_kernel(), &task, stream);
}

void errand_runner::follow_reset(void* stream) {
  const std::scoped_lock lock(mutex_);
  driver_->follow_grid(stream);
}

}  // namespace lanemalloc::detail
