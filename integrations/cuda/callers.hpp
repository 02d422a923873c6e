// What the callers in all loaded code stand for. It is kept after the code is unloaded, since the
// code's blocks may outlive it.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "cuda/attachments.hpp"

namespace lanemalloc::detail {

// Set where a profile may be started at any time. It carries no data.
inline constinit std::atomic<bool> always_finds_callers{false};

// Whether code that is loaded now is to be stamped.
bool wants_callers();

// For load_request::stamp.
std::string stamp_and_remember(const cubin& code);

// Reads where the functions of `code` lie in the current context.
void locate_functions(code_handle code);

}  // namespace lanemalloc::detail
