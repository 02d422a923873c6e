// The process's one heap per device.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <lanemalloc/heap.hpp>
#include <optional>

#include "diagnostics/messages.hpp"
#include "driver/cuda/context.hpp"
#include "driver/hsa/heaps.hpp"

namespace lanemalloc::detail {

struct acquired_heap {
  heap* owner = nullptr;
  void* handle = nullptr;
};

// Other binaries reach the table through virtual calls, so only its provider's code touches a heap.
class heap_table {
 public:
  // The heap of the current context's device, made if there is none or if the device was reset.
  // `host_device` has one for each context id.
  // On failure returns nulls and sets `why`, which is also reported, once for each run of failures.
  virtual acquired_heap acquire(const device_context& current, failure_text& why) noexcept = 0;

  // Has the heap of a device that is about to be reset make its final reports.
  virtual void make_final_reports(int device) noexcept = 0;
  // Gives back all that is kept for a device that has just been reset.
  virtual void forget(int device) noexcept = 0;

  // What the program set cudaLimitMallocHeapSize to. It is only kept to be read back.
  virtual bool set_nominal_size(int device, std::size_t bytes) noexcept = 0;
  virtual std::optional<std::size_t> nominal_size(int device) noexcept = 0;

  // What an integration keeps for all the binaries of the process, under a name of its own. `make`
  // is called for the first that asks, and must take no lock. Null if the host is out of memory.
  virtual void* shared_state(const char* name, void* (*make)()) noexcept = 0;
  // A further heap on any `options::device`, which is never destroyed. On failure sets `why`.
  virtual heap* add_heap(int device, bool is_on_host, failure_text& why) noexcept = 0;

  // For the shared heaps, those that exist included. `limit` is an option's text, or empty to leave
  // it as it is. On failure sets `why`.
  virtual bool configure(const char* limit, bool checks, failure_text& why) noexcept = 0;
  [[nodiscard]] virtual heap_demand demand(int device) noexcept = 0;
  // set_message_listener and live_heap::report_in_all, in the table's provider.
  virtual void listen(message_listener listener) noexcept = 0;
  virtual void report() noexcept = 0;

  // Among the heaps that the table's provider has made.
  [[nodiscard]] virtual hsa::heap_range amd_heap_at(const void* address) const noexcept = 0;

  // Advances whenever a slot may have come to lack its heap in a context that it was filled for.
  // Acquire and release: a thread that sees an epoch also sees the slots enlisted before it.
  [[nodiscard]] std::uint64_t epoch() const { return epoch_.load(std::memory_order_acquire); }
  void advance_epoch() { epoch_.fetch_add(1, std::memory_order_release); }

 protected:
  ~heap_table() = default;

 private:
  std::atomic<std::uint64_t> epoch_{1};
};

// This binary's own table. It is never destroyed, so that static destructors can launch kernels.
heap_table& local_heap_table() noexcept;

}  // namespace lanemalloc::detail
