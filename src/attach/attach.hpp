// Attaching: making sure that a device has its heap, and that the code there can find it.
#pragma once

#include <cstdint>

#include "attach/heap_table.hpp"

namespace lanemalloc::detail {

// When some code was last attached. It has no destructor, so a thread_local one neither holds off
// dlclose nor ends before static destructors launch their kernels.
struct attachment {
  std::uint64_t context_id = 0;
  std::uint64_t epoch = 0;  // real epochs start at 1

  // Cheap enough for every launch.
  [[nodiscard]] bool holds(const heap_table& table, std::uint64_t context) const {
    return context == context_id && table.epoch() == epoch;
  }
};

// Makes the heap if need be, and has `write(handle)` give it to the code in `context`. That is
// called with null if there is no heap, so that the code loses one that is gone, and returns false
// if it has to be tried again. Returns the heap, or null with `why` set.
template <class Write>
heap* attach(heap_table& table, const device_context& context, attachment& last, failure_text& why,
             Write write) {
  // Read first, so that a change during the writing brings the next launch back here.
  const std::uint64_t epoch = table.epoch();
  const acquired_heap found = table.acquire(context, why);
  if (write(found.handle) && found.owner != nullptr) last = {context.id, epoch};
  return found.owner;
}

}  // namespace lanemalloc::detail
