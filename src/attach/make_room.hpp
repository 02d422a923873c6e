// Lets a program's own calls have the memory that its heaps hold free.
#pragma once

#include "attach/rendezvous.hpp"
#include "common/library_thread.hpp"
#include "heap/live_heaps.hpp"

namespace lanemalloc::detail {

// In the process's shared heaps, and in this binary's own. See heap_owner::make_room.
inline bool make_room(bool waits_for_kernels) noexcept {
  // Under `lanemalloc run`, a heap's own growth comes here too, and a trim would wait for it.
  if (is_library_thread()) return false;
  heap_table* const table = join_process();
  const bool is_elsewhere = table != nullptr && table != &local_heap_table();
  const bool has_shared = is_elsewhere && table->make_room(waits_for_kernels);
  return live_heap::make_room_in_all(waits_for_kernels) || has_shared;
}

// Returns what `call()` last returned. While that is `out_of_memory` the heaps make room, at first
// without waiting for kernels, and then `forget_failure()` and `call()` follow.
template <class Status, class Call, class Forget>
Status with_room(Status out_of_memory, Call call, Forget forget_failure) {
  Status status = call();
  for (const bool waits_for_kernels : {false, true}) {
    if (status != out_of_memory || !make_room(waits_for_kernels)) continue;
    forget_failure();
    status = call();
  }
  return status;
}

template <class Status, class Call>
Status with_room(Status out_of_memory, Call call) {
  return with_room(out_of_memory, call, [] {});
}

}  // namespace lanemalloc::detail
