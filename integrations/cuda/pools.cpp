#include "cuda/pools.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <map>
#include <mutex>
#include <vector>

#include "attach/rendezvous.hpp"
#include "common/background_task.hpp"
#include "common/immortal.hpp"
#include "common/library_thread.hpp"
#include "cuda/hook.hpp"
#include "cuda/release_schedule.hpp"
#include "relink/driver_call.hpp"

namespace lanemalloc::detail {
namespace {

using clock = release_schedule::clock;

constexpr std::chrono::seconds kernel_patience{5};

// They carry no data.
constinit std::atomic<bool> has_had_pools{false};
constinit std::atomic<std::uint64_t> allocations{1};

struct device_state {
  release_schedule schedule;
  background_task idle_wait;
  // To ask the driver takes longer than a launch, so these stand until the next allocation.
  std::uint64_t measured_at = 0;
  std::size_t reach = 0;
  std::size_t total = 0;
};

struct pool_registry {
  // Held while pools are called, which may add and remove pools, and launch kernels.
  std::recursive_mutex mutex;
  bool is_releasing = false;
  std::vector<pool> pools;
  std::map<int, device_state> devices;
};

// CUDA has no bounded wait that covers every stream. A wait that ran out is left to its thread, and
// no other starts until it ends.
bool becomes_idle(background_task& wait) {
  CUcontext context = nullptr;
  LANEMALLOC_DRIVER(cuCtxGetCurrent)(&context);
  const auto synchronize = [context] {
    CUcontext entered = context;
    if (LANEMALLOC_DRIVER(cuCtxPushCurrent)(entered) != CUDA_SUCCESS) return;
    LANEMALLOC_DRIVER(cuCtxSynchronize)();
    LANEMALLOC_DRIVER(cuCtxPopCurrent)(&entered);
  };
  return wait.start(synchronize) && wait.wait(kernel_patience);
}

bool is_due(device_state& state, int device) {
  const heap_demand heap = join_process()->demand(device);
  const std::uint64_t count = allocations.load(std::memory_order_relaxed);
  if (std::exchange(state.measured_at, count) != count) {
    std::size_t free = 0;
    if (LANEMALLOC_DRIVER(cuMemGetInfo)(&free, &state.total) != CUDA_SUCCESS) state.total = 0;
    state.reach = free + heap.mapped_bytes;
  }
  return state.schedule.is_due(clock::now(), state.reach, state.total, heap,
                               join_process()->nominal_size(device).value_or(0));
}

void release(int device, bool is_forced) noexcept try {
  if (!has_pools() || is_any_stream_capturing() || is_library_thread()) return;
  pool_registry& all = immortal<pool_registry>();
  // A pool that another thread is calling may need a lock that this one holds, such as Python's.
  const std::unique_lock lock(all.mutex, std::try_to_lock);
  if (!lock || all.is_releasing || all.pools.empty()) return;
  device_state& state = all.devices[device];
  if (!is_forced && !is_due(state, device)) return;
  if (!becomes_idle(state.idle_wait) || is_any_stream_capturing()) return;

  // The wait loses no time while kernels run, but then leaves the GPU idle until the launch.
  constexpr std::chrono::microseconds cost_of_waiting{100};
  const clock::time_point start = clock::now();
  const std::vector<pool> listed = all.pools;
  all.is_releasing = true;
  for (const pool& each : listed) {
    if (std::ranges::find(all.pools, each) == all.pools.end()) continue;
    const unhooked_scope programs_own(false);
    each.release(device, each.context);
  }
  all.is_releasing = false;
  state.measured_at = 0;
  const clock::time_point end = clock::now();
  state.schedule.note_release(end, end - start + cost_of_waiting, join_process()->demand(device));
} catch (const std::bad_alloc&) {
  return;
}

}  // namespace

bool add_pool(pool added) noexcept try {
  pool_registry& all = immortal<pool_registry>();
  const std::scoped_lock lock(all.mutex);
  if (std::ranges::find(all.pools, added) == all.pools.end()) all.pools.push_back(added);
  has_had_pools.store(true, std::memory_order_relaxed);
  return true;
} catch (const std::exception&) {
  return false;
}

bool remove_pool(pool removed) noexcept {
  pool_registry& all = immortal<pool_registry>();
  const std::scoped_lock lock(all.mutex);
  return std::erase(all.pools, removed) != 0;
}

bool has_pools() noexcept { return has_had_pools.load(std::memory_order_relaxed); }

void note_allocation() noexcept { allocations.fetch_add(1, std::memory_order_relaxed); }

void release_pools(const device_context& current) noexcept { release(current.device, true); }
void release_pools_if_due(const device_context& current) noexcept {
  release(current.device, false);
}

}  // namespace lanemalloc::detail
