// What the allocator's bitcode, the passes and the runtime agree on.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/thread_identity.hpp>

namespace lanemalloc::detail::mlir_support {

// The first allocation that failed. It is in host memory, since the device's goes with the kernel.
struct failure_record {
  u32 is_complete;
  thread_identity thread;
  u64 bytes;
  // Ends in a zero. Of a longer location, the end is kept.
  char site[512];
};

// The variable through which the runtime hands a module the heap. `version` keeps its place in
// every release.
struct module_state {
  u64 version;
  void* heap;
  failure_record* failure;
};
constexpr const char* state_name = "lanemalloc_mlir_state";

// A variable that only a module with recursion has, whose stack NVIDIA's assembler cannot size.
constexpr const char* recursion_marker = "lanemalloc_mlir_has_recursion";

// For CPU threads: the whole of a module's binary, and how the names of its entry points start.
constexpr const char* cpu_entry_prefix = "lanemalloc_mlir_kernel_";

}  // namespace lanemalloc::detail::mlir_support
