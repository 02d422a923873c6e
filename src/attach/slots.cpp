#include "slots.hpp"

#include <atomic>
#include <cstdio>
#include <lanemalloc/override/slot.hpp>
#include <map>
#include <mutex>
#include <new>
#include <utility>

#include "attach/make_room.hpp"
#include "attach/rendezvous.hpp"
#include "common/immortal.hpp"
#include "diagnostics/messages.hpp"
#include "slot_writer.hpp"

namespace lanemalloc::detail {
namespace {

// Lock-free, because slots enlist under the dynamic loader's lock, which CUDA may ask for while
// `filled_slots::mutex` is held.
constinit std::atomic<const slot*> newest_slot{nullptr};

// Each context has its own instance of a slot, which starts out null.
struct filled_slots {
  std::mutex mutex;
  std::map<std::pair<std::uint64_t, const slot*>, void*> handles;
  bool reported = false;
};

bool fill_each(const device_context& current, void* handle) {
  filled_slots& filled = immortal<filled_slots>();
  const std::scoped_lock lock(filled.mutex);
  bool complete = true;
  // Acquire: pairs with the release in slot's constructor.
  for (const slot* each = newest_slot.load(std::memory_order_acquire); each; each = each->next) {
    void*& held = filled.handles[{current.id, each}];
    if (held == handle) continue;
    const slot_write outcome =
        with_room(slot_write::lacks_memory, [&] { return write_slot(*each, handle); });
    if (outcome == slot_write::done) held = handle;
    if (outcome == slot_write::lacks_memory) complete = false;
  }
  if (!complete && !std::exchange(filled.reported, true)) {
    std::fprintf(stderr, "lanemalloc: %s has no memory to load a module; its malloc returns NULL\n",
                 device_name(current.device).c_str());
  }
  return complete;
}

bool fill_own_slots(const device_context& current, void* handle) noexcept {
  try {
    return fill_each(current, handle);
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace

slot::slot(const void* device_symbol, u32 device_layout) noexcept
    : symbol(device_symbol), layout(device_layout) {
  heap_table* table = join_process();
  if (table == nullptr) return;
  if (layout != LANEMALLOC_ABI_VERSION) {
    std::fprintf(stderr,
                 "lanemalloc: a source file compiled for ABI %u is linked with a library "
                 "for ABI %d, so its device malloc returns NULL; recompile it\n",
                 layout, LANEMALLOC_ABI_VERSION);
    return;
  }
  // Release: publishes this slot to fill_each. The loads only fetch a value for `next`.
  next = newest_slot.load(std::memory_order_relaxed);
  while (!newest_slot.compare_exchange_weak(next, this, std::memory_order_release,
                                            std::memory_order_relaxed)) {
  }
  share_slots(runtime_identity(), fill_own_slots);
  table->advance_epoch();
}

bool fill_reachable_slots(const device_context& current, void* handle) noexcept {
  try {
    const bool own_filled = fill_each(current, handle);
    return fill_peer_slots(runtime_identity(), current, handle) && own_filled;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace lanemalloc::detail
