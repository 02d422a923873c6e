// Memory that the host and a device both allocate, use and free. docs/meanings.md is the manual.
#pragma once

#include <lanemalloc/heap.hpp>

namespace lanemalloc {

// A heap whose blocks are in host memory, at one address on both sides. Its metadata stays on the
// device, so kernels allocate as fast as ever, and the host's `malloc` and `free` run a kernel.
class process_heap : public heap {
 public:
  // Takes the options of `heap`, and throws as it does, or if the device cannot map host memory.
  explicit process_heap(options settings = {}) : heap(settings.set("placement", "host")) {}
};

}  // namespace lanemalloc
