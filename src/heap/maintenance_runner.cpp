#include "heap/maintenance_runner.hpp"

#include <algorithm>
#include <lanemalloc/platform/host.hpp>
#include <string_view>

#include "heap/maintenance_task.hpp"

namespace lanemalloc::detail {

std::string_view maintenance_image();
std::string_view maintenance_code_objects();

const kernel& maintenance_kernel() {
  static const kernel embedded{.image = maintenance_image(),
                               .name = "lanemalloc_maintenance",
                               .on_host =
                                   [](const void* task) {
                                     run_maintenance<host_platform>(
                                         *static_cast<const maintenance_task*>(task), 0, 1);
                                   },
                               .amd_images = maintenance_code_objects()};
  return embedded;
}

maintenance_runner::maintenance_runner(driver& device, const std::atomic<void*>& handle,
                                       shared_memory result)
    : driver_(&device), handle_(&handle), result_(result) {
  device.prepare(maintenance_kernel());
}

void* maintenance_runner::allocate(std::size_t bytes) {
  return reinterpret_cast<void*>(ask(maintenance_kind::allocate, bytes));
}

std::size_t maintenance_runner::measure(const void* block) {
  return ask(maintenance_kind::measure, reinterpret_cast<u64>(block));
}

void maintenance_runner::free(void* block) {
  ask(maintenance_kind::free, reinterpret_cast<u64>(block));
}

u64 maintenance_runner::ask(maintenance_kind kind, u64 argument) {
  const std::scoped_lock lock(wave_mutex_);
  maintenance_task task{.kind = kind,
                        .handle = handle_->load(),
                        .argument = argument,
                        .result = reinterpret_cast<u64*>(result_.device)};
  run_wave(task);
  return *static_cast<const u64*>(result_.host);
}

void maintenance_runner::trim(std::span<const extent> pieces, trim_cause cause) {
  const std::scoped_lock lock(wave_mutex_);
  // A trim must not overlap a reset, and only the program knows when its graph runs.
  if (is_reset_in_graph_ && cause != trim_cause::request) return;
  while (!pieces.empty()) {
    const std::size_t count = std::min<std::size_t>(pieces.size(), maintenance_task::most_pieces);
    maintenance_task task{.kind = maintenance_kind::trim,
                          .keeps_quarantine = cause == trim_cause::idleness,
                          .handle = handle_->load(),
                          .argument = count};
    std::ranges::copy(pieces.first(count), std::begin(task.pieces));
    run_wave(task);
    pieces = pieces.subspan(count);
  }
}

void maintenance_runner::reset(void* stream) {
  // A graph cannot be put after a wave that is outside it.
  if (driver_->is_capturing(stream)) {
    const std::scoped_lock lock(wave_mutex_);
    is_reset_in_graph_ = true;
  }
  const std::scoped_lock lock(queue_mutex_);
  maintenance_task task{.kind = maintenance_kind::reset, .handle = handle_->load()};
  driver_->queue_grid(maintenance_kernel(), &task, stream);
}

void maintenance_runner::follow_reset(void* stream) {
  const std::scoped_lock lock(queue_mutex_);
  driver_->follow_grid(stream);
}

void maintenance_runner::run_wave(maintenance_task& task) {
  {
    const std::scoped_lock lock(queue_mutex_);
    driver_->queue_wave(maintenance_kernel(), &task);
  }
  driver_->wait_for_wave();
}

}  // namespace lanemalloc::detail
