// Finds the code that was loaded before the hooks, and so uses CUDA's heap.
#pragma once

#include <set>
#include <string>

namespace lanemalloc::detail {

// Whether a kernel has used CUDA's heap in the current context.
bool has_cudas_heap_been_used();

// Whether the driver, which has been started, has a context that code could have been loaded into.
bool has_any_context();

// The mangled names of the kernels of each module that calls CUDA's heap.
//
// The driver has no call that lists modules, but it keeps their machine code in host memory. So
// this searches the process's memory for cubins, for two seconds at most. It also finds those that
// have only been compiled.
std::set<std::set<std::string>> modules_on_cudas_heap();

}  // namespace lanemalloc::detail
