// Hands the heap to loaded code.
#pragma once

#include <span>

#include "cuda/attachments.hpp"

namespace lanemalloc::detail {

// Writes `handle` to the variables of the code's instance in the current context.
CUresult write_handle(code_handle code, std::span<const handle_variable> variables, void* handle);

// In the current context. Empty if there is no such variable, or it cannot be read.
std::string read_variable(code_handle code, const char* name);

}  // namespace lanemalloc::detail
