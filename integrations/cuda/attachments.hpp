// The loaded code that has the allocator in it, and which heap each instance of it has been given.
#pragma once

#include <cuda.h>

#include <memory>
#include <string>
#include <variant>

#include "attach/heap_table.hpp"
#include "relink/relinker.hpp"

namespace lanemalloc::detail {

// A module belongs to the current context. A library has an instance in each.
using code_handle = std::variant<CUmodule, CUlibrary>;

// `name` is for messages.
void enlist(code_handle code, std::string name, load_outcome loaded);

// For any code that is about to be unloaded. Keep the result until it is.
std::unique_ptr<const std::string> withdraw(code_handle code) noexcept;

// Whether any code that was built with `--inline` has been loaded.
bool has_inline_allocator() noexcept;

// Makes the current context's heap if need be, and gives it to all code there. Returns the heap, or
// null with `why` set.
heap* attach_current(failure_text& why) noexcept;

// The same for the context that `stream` runs in, if that has any such code. Once attached, it only
// compares the context with the one that the thread last saw. If it fails, the launch goes ahead
// and malloc returns NULL. Other pools give way first, unless `kernel` is known not to allocate.
void attach_before_launch(CUstream stream, CUfunction kernel = nullptr) noexcept;
// Null is the current one.
void attach_in_context(CUcontext other, CUfunction kernel = nullptr) noexcept;

// A launch takes a kernel of a library, or its function in one context. This is the second.
CUfunction function_of(CUfunction launched) noexcept;

}  // namespace lanemalloc::detail
