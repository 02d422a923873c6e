// The registry of this library's heaps, for final reports at exit and for trims under pressure.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <lanemalloc/heap.hpp>

namespace lanemalloc::detail {

// Registers a heap while it lives. `exit` makes the heap's final reports, in the process that made
// it, and before CUDA's own exit handlers, which were registered earlier.
class live_heap {
 public:
  explicit live_heap(heap_owner& owner);
  live_heap(const live_heap&) = delete;
  live_heap& operator=(const live_heap&) = delete;
  ~live_heap();

  // Calls heap_owner::make_room for each heap that this copy of the library has made.
  static bool make_room_in_all(bool waits_for_kernels) noexcept;
  // The same for heap_owner::report. It gives way to a trim, which may be waiting for the caller.
  static void report_in_all() noexcept;

  [[nodiscard]] bool is_in_a_forked_child() const { return getpid() != maker_; }

 private:
  static void make_final_reports_in_all();

  heap_owner* owner_;
  pid_t maker_ = getpid();
};

}  // namespace lanemalloc::detail
