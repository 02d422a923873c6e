#include "heap/live_heaps.hpp"

#include <pthread.h>

#include <cstdlib>
#include <mutex>
#include <vector>

#include "heap/exit_status.hpp"

namespace lanemalloc::detail {
namespace {

struct registry {
  explicit registry(const registry* earlier) : inherited(earlier) {}

  const registry* inherited;  // so that a leak checker still sees the parent's heaps
  std::mutex mutex;
  std::vector<const live_heap*> heaps;
  bool has_handler = false;
  bool follows_cuda = false;
};

// Never destroyed. A forked child starts again with none, and so never meets a held lock.
registry& the_registry() {
  static registry* all = nullptr;
  [[maybe_unused]] static const int registered = [] {
    const auto renew = [] { all = new registry(all); };
    renew();
    return pthread_atfork(nullptr, nullptr, renew);
  }();
  return *all;
}

}  // namespace

live_heap::live_heap(heap_owner& owner, bool has_last_words) : owner_(&owner) {
  if (has_last_words) run_after_destructors(print_all_in_exit);
  registry& all = the_registry();
  const std::scoped_lock lock(all.mutex);
  // Register a handler again if the last one has run, or was registered before CUDA started.
  if (!all.has_handler || (owner.device() != host_device && !all.follows_cuda)) {
    all.has_handler = std::atexit(read_all_in_exit) == 0;
    all.follows_cuda = owner.device() != host_device;
  }
  all.heaps.push_back(this);
}

live_heap::~live_heap() {
  const std::scoped_lock lock(the_registry().mutex);
  std::erase(the_registry().heaps, this);
}

bool live_heap::make_room_in_all(bool waits_for_kernels) noexcept {
  registry& all = the_registry();
  const std::scoped_lock lock(all.mutex);
  bool is_worth_retrying = false;
  for (const live_heap* each : all.heaps) {
    if (each->owner_->make_room(waits_for_kernels)) is_worth_retrying = true;
  }
  return is_worth_retrying;
}

void live_heap::report_in_all() noexcept {
  registry& all = the_registry();
  const std::unique_lock lock(all.mutex, std::try_to_lock);
  if (!lock) return;
  for (const live_heap* each : all.heaps) each->owner_->report();
}

void live_heap::read_tracked_on(int device) noexcept {
  registry& all = the_registry();
  const std::scoped_lock lock(all.mutex);
  for (const live_heap* each : all.heaps) {
    heap_owner& owner = *each->owner_;
    if (owner.device() == device && heap_handle(owner.handle()).is_tracked()) {
      owner.read_for_final_reports();
    }
  }
}

void live_heap::read_again_in_exit() noexcept {
  registry& all = the_registry();
  // Whoever holds the lock may be waiting for the caller's launch.
  const std::unique_lock lock(all.mutex, std::try_to_lock);
  if (lock && !all.has_handler) all.has_handler = std::atexit(read_all_in_exit) == 0;
}

void live_heap::read_all_in_exit() {
  registry& all = the_registry();
  const std::scoped_lock lock(all.mutex);
  all.has_handler = false;
  for (const live_heap* each : all.heaps) each->owner_->read_for_final_reports();
}

void live_heap::print_all_in_exit() noexcept {
  registry& all = the_registry();
  const std::scoped_lock lock(all.mutex);
  for (const live_heap* each : all.heaps) {
    // A GPU's driver has ended by now.
    if (each->owner_->device() == host_device) each->owner_->read_for_final_reports();
    each->owner_->print_final_reports();
  }
}

}  // namespace lanemalloc::detail
