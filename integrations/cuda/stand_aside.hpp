// compute-sanitizer knows the blocks of CUDA's heap, and cannot be told of ours. So under it, code
// is left on CUDA's heap, and that is made large.
#pragma once

#include <atomic>
#include <cstddef>

#include "relink/cubin.hpp"

namespace lanemalloc::detail {

// Set by whatever needs the program's blocks to be lanemalloc's. It carries no data.
inline constinit std::atomic<bool> needs_own_heap{false};

// Whether to ask `stands_aside_for` about the code that is loaded now.
bool may_stand_aside();
// Blocks pass between modules, so once one has stayed on lanemalloc's heap, so do all later ones.
bool stands_aside_for(const cubin& code);

// What to give CUDA's heap in the current context, if the program asks for `bytes`.
std::size_t size_of_cudas_heap(std::size_t bytes);
// Before each launch in the current context.
void enlarge_cudas_heap() noexcept;
// It carries no data.
inline constinit std::atomic<bool> has_stood_aside{false};

}  // namespace lanemalloc::detail
