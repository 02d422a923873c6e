// The registry of this library's heaps, for final reports at exit and for trims under pressure.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <lanemalloc/heap.hpp>

namespace lanemalloc::detail {

// Registers a heap while it lives. In the process that made it, `exit` reads the heap before CUDA's
// own handlers, which were registered earlier, and prints its final reports last of all.
class live_heap {
 public:
  live_heap(heap_owner& owner, bool has_last_words);
  live_heap(const live_heap&) = delete;
  live_heap& operator=(const live_heap&) = delete;
  ~live_heap();

  // Calls heap_owner::make_room for each heap that this copy of the library has made.
  static bool make_room_in_all(bool waits_for_kernels) noexcept;
  // The same for heap_owner::report. It gives way to a trim, which may be waiting for the caller.
  static void report_in_all() noexcept;

  // Before a reset of the device, which must not meet a profiler's copies.
  static void read_tracked_on(int device) noexcept;
  // If `exit` has read the heaps already, it does so again after the handler that is running now.
  static void read_again_in_exit() noexcept;

  [[nodiscard]] bool is_in_a_forked_child() const { return getpid() != maker_; }

 private:
  static void read_all_in_exit();
  static void print_all_in_exit() noexcept;

  heap_owner* owner_;
  pid_t maker_ = getpid();
};

}  // namespace lanemalloc::detail
