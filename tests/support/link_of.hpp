// Finds a heap's link to the host. It is C++17, so that CUDA tests can use it.
#pragma once

#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/heap.hpp>
#include <lanemalloc/link/protocol.hpp>

namespace lanemalloc::test {

// The address is the device's.
inline detail::link_state* link_of(const heap& owner) {
  detail::control* const header = detail::heap_map(owner.ref().handle()).header();
  return reinterpret_cast<detail::link_state*>(header->source_state);
}

}  // namespace lanemalloc::test
