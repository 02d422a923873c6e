// One binary of the process hooks the driver for all. The others reach it through virtual calls.
#pragma once

#include <cuda.h>

#include <span>
#include <string_view>

#include "attach/heap_table.hpp"
#include "cuda/pools.hpp"

namespace lanemalloc::detail {

class hooked_driver {
 public:
  // Both return false, with `why` set, if they fail.
  virtual bool install(bool relinks_all, failure_text& why) noexcept = 0;
  // Loads `image` into the current context, relinked and with its heap.
  virtual bool load_module(CUmodule& loaded, std::string_view image,
                           std::span<char> why) noexcept = 0;

  // See attach_current.
  virtual heap* attach(failure_text& why) noexcept = 0;

  // See cuda/stand_aside.hpp and cuda/callers.hpp.
  virtual void keep_own_heap(bool finds_callers) noexcept = 0;

  // See cuda/pools.hpp. The last is for the current context.
  virtual bool add_pool(pool added) noexcept = 0;
  virtual bool remove_pool(pool removed) noexcept = 0;
  virtual void release_pools() noexcept = 0;

  [[nodiscard]] virtual bool is_capturing() const noexcept = 0;
  [[nodiscard]] virtual bool has_used_graphs() const noexcept = 0;
  // Sends the hooks' messages to `listener`, and sets `after_wait`.
  virtual void listen(message_listener listener, void (*on_wait)() noexcept) noexcept = 0;

 protected:
  ~hooked_driver() = default;
};

// The process's, installed. If `relinks_all`, then from now on it relinks whatever anyone loads.
// Throws `lanemalloc::error`.
hooked_driver& hook_driver(bool relinks_all);

// lanemalloc::device_heap, which needs no runtime: the default is the current context's device, or
// else the first.
heap& shared_heap(int device);

}  // namespace lanemalloc::detail
