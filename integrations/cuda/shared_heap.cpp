// The shared heap by its device's number, and <lanemalloc/device_heap.h>.

#include <lanemalloc/device_heap.h>

#include <map>
#include <mutex>
#include <optional>

#include "common/c_errors.hpp"
#include "common/immortal.hpp"
#include "cuda/hooked_driver.hpp"
#include "driver/cuda/api.hpp"
#include "driver/cuda/context.hpp"
#include "driver/cuda/primary_context.hpp"
#include "driver/driver.hpp"
#include "heap/c_heap.hpp"

namespace lanemalloc::detail {
namespace {

// A binary has this file only if it names the shared heap, and then expects its blocks there.
__attribute__((constructor(102))) void keep_own_heap() noexcept try {
  if (is_under_compute_sanitizer()) hook_driver(false).keep_own_heap(false);
} catch (const std::exception&) {
  return;
}

}  // namespace

heap& shared_heap(int device) {
  hooked_driver& driver = hook_driver(true);
  const auto current = current_cuda_context();
  std::optional<primary_context> primary;
  if (!current || (device != default_device && device != current->device)) {
    if (device == default_device) device = 0;
    cuda::start(device);
    // Unlike cudaSetDevice, this leaves the thread's own context as it was.
    primary.emplace(device).keep_alive();
  }
  failure_text why{};
  heap* const found = driver.attach(why);
  if (found == nullptr) throw error(why.data());
  return *found;
}

}  // namespace lanemalloc::detail

namespace detail = lanemalloc::detail;

lanemalloc_heap* lanemalloc_device_heap(int device) {
  struct handles {
    std::mutex mutex;
    std::map<const lanemalloc::heap*, lanemalloc_heap> by_heap;
  };
  return detail::guarded<lanemalloc_heap*>(nullptr, [&] {
    const lanemalloc::heap& found = detail::shared_heap(device);
    handles& all = detail::immortal<handles>();
    const std::scoped_lock lock(all.mutex);
    return &all.by_heap.emplace(&found, lanemalloc_heap{.heap = found, .owned = nullptr})
                .first->second;
  });
}

int lanemalloc_add_pool(lanemalloc_pool_release* release, void* context) {
  return detail::guarded(-1, [&] {
    if (detail::hook_driver(false).add_pool({detail::not_null(release, "`release`"), context}))
      return 0;
    throw lanemalloc::error("lanemalloc: the host is out of memory");
  });
}

int lanemalloc_remove_pool(lanemalloc_pool_release* release, void* context) {
  return detail::guarded(-1, [&] {
    if (detail::hook_driver(false).remove_pool({release, context})) return 0;
    throw lanemalloc::error("lanemalloc: no such pool has been added");
  });
}
