// Linking device code to the allocator, with the driver's linker.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "relink/link_input.hpp"

namespace lanemalloc::detail {

// Both take what `cuda::architecture_of` gives, and throw `lanemalloc::error`.

// The allocator's PTX, as `link_with_allocator` uses it on that architecture.
std::string_view allocator_for(unsigned architecture);

// Machine code for the current context's device, which has that architecture. A failure's message
// holds the linker's log.
std::string link_with_allocator(std::span<const link_input> inputs, unsigned architecture);

}  // namespace lanemalloc::detail
