// Every binary whose malloc is replaced has a copy of this library. The copies find each
// other through an ELF note, which no symbol visibility, version script or RTLD_LOCAL can hide.
#pragma once

#include <atomic>
#include <lanemalloc/base/config.hpp>

#include "attach/heap_table.hpp"
#include "driver/cuda/context.hpp"

namespace lanemalloc::detail {

// Returns whether every slot of the binary now holds `handle` in the current context.
using slot_filler = bool (*)(const device_context& current, void* handle) noexcept;

#define LANEMALLOC_RECORD_NOTE 1  // NOLINT(modernize-macro-to-enum): it is part of an asm's text

// What a binary's note points to. Other copies may read it while the binary is mapped but not yet
// relocated, so it starts out with no pointer in it.
struct binary_record {
  // These two keep their place in every version.
  u32 version;
  std::atomic<heap_table*> table{nullptr};

  // Set once the binary has joined the process: see live_heap::make_room_in_all.
  std::atomic<bool (*)(bool waits_for_kernels) noexcept> make_room{nullptr};

  // Set once the binary has a slot: `runtime` tells the copies of HIP's runtime apart.
  std::atomic<const void*> runtime{nullptr};
  std::atomic<slot_filler> fill{nullptr};
};

// The process's table, or null, with one report, if it belongs to another version. The first copy
// to ask provides the table, and its binary then stays loaded.
heap_table* join_process() noexcept;

constexpr failure_text foreign_table{
    "lanemalloc: the process's heap belongs to another version of lanemalloc"};

inline heap_table& join_process_or_throw() {
  heap_table* const table = join_process();
  if (table == nullptr) throw error(foreign_table.data());
  return *table;
}

// Opens this binary for good, so that dlclose leaves it in memory.
void stay_loaded() noexcept;

// In the heaps that the other binaries have made, shared or their own. See heap_owner::make_room.
bool make_room_in_peers(bool waits_for_kernels) noexcept;

// Lets other binaries that use the runtime `runtime` fill this binary's slots.
void share_slots(const void* runtime, slot_filler fill) noexcept;

// Fills the slots of the other binaries that use `runtime`, since their kernels can be launched
// from this one. Returns whether all are filled.
bool fill_peer_slots(const void* runtime, const device_context& current, void* handle);

}  // namespace lanemalloc::detail
