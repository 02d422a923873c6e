// A maintenance task: a change to a heap that the host asks a kernel of the library's to make. The
// device's atomics do not reach the host, so only the device changes a heap's metadata.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/debug/error_recorder.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_source.hpp>
#include <lanemalloc/core/maintenance.hpp>
#include <lanemalloc/core/malloc_family.hpp>
#include <lanemalloc/link/host_source.hpp>

namespace lanemalloc::detail {

enum class maintenance_kind : unsigned char { allocate, free, measure, trim, reset };

// The kernel's one parameter.
struct maintenance_task {
  static constexpr u32 most_pieces = 64;

  maintenance_kind kind;
  bool keeps_quarantine = false;  // for a trim
  void* handle;
  u64 argument = 0;       // the bytes, the block, or the count of pieces
  u64* result = nullptr;  // in the mailbox
  extent pieces[most_pieces]{};
};

// A reset takes a grid of any size, and the others one wave.
template <class Platform>
LANEMALLOC_INLINE void run_maintenance(const maintenance_task& task, u32 thread, u32 threads) {
  using source = host_source<Platform>;
  const heap_map map = heap_handle(task.handle).map();
  const malloc_family<Platform, source> family(task.handle);
  const maintenance<Platform, source> whole_heap(map);
  void* const block = reinterpret_cast<void*>(task.argument);

  if (task.kind == maintenance_kind::reset) {
    whole_heap.reset(thread, threads);
  } else if (task.kind == maintenance_kind::trim) {
    // Lanes that the hardware happens to run apart are not needed.
    const auto lanes = wave<Platform>::active();
    if (lanes.any(thread == 0)) {
      whole_heap.trim(lanes, task.pieces, static_cast<u32>(task.argument), task.keeps_quarantine);
    }
  } else if (thread != 0) {
    return;
  } else if (task.kind == maintenance_kind::allocate) {
    *task.result = reinterpret_cast<u64>(family.malloc(task.argument));
  } else if (task.kind == maintenance_kind::measure) {
    *task.result = family.usable_size(block);
  } else if (family.usable_size(block) != 0) {
    family.free(block);
  } else {
    const error_recorder<Platform, source> log(map);
    log.note(log.diagnose(block), [] { return thread_identity{{host_block, 0, 0}, {0, 0, 0}}; });
  }
}

}  // namespace lanemalloc::detail
