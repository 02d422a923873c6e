// CUDA's forms of new and delete, for the device passes under `--inline`. As with CUDA's own, new
// returns null when there is no memory.
//
// If nvcc reports that one of these "has already been defined", the program replaces it too:
// see "A program's own definitions" in docs/drop-in.md.
#pragma once

#include <lanemalloc/override/unit.hpp>
#include <new>

#define LANEMALLOC_OPERATOR __host__ __device__ inline __attribute__((always_inline))

// In order: inline operators; a host function redeclared for the device.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 2620, 20040

// nvcc's built-in operators call `malloc` and `free` by name. Where ours are exported the device
// linker binds those names to them, and the program stays free to replace the operators. Elsewhere
// ours are private to the unit, and the built-in operators would reach CUDA's heap.
#ifndef LANEMALLOC_SERVES_OTHER_OBJECTS

LANEMALLOC_OPERATOR void* operator new(std::size_t bytes) {
  LANEMALLOC_FORWARD(lanemalloc::detail::unit::allocate(bytes));
}
LANEMALLOC_OPERATOR void* operator new[](std::size_t bytes) {
  LANEMALLOC_FORWARD(operator new(bytes));
}

LANEMALLOC_OPERATOR void operator delete(void* block) noexcept {
  lanemalloc::detail::unit::release(block);
}
LANEMALLOC_OPERATOR void operator delete[](void* block) noexcept { operator delete(block); }
LANEMALLOC_OPERATOR void operator delete(void* block, std::size_t) noexcept {
  operator delete(block);
}
LANEMALLOC_OPERATOR void operator delete[](void* block, std::size_t) noexcept {
  operator delete(block);
}

#ifdef __cpp_aligned_new
LANEMALLOC_OPERATOR void* operator new(std::size_t bytes, std::align_val_t alignment) {
  LANEMALLOC_FORWARD(
      lanemalloc::detail::unit::allocate_aligned(static_cast<std::size_t>(alignment), bytes));
}
LANEMALLOC_OPERATOR void* operator new[](std::size_t bytes, std::align_val_t alignment) {
  LANEMALLOC_FORWARD(operator new(bytes, alignment));
}

LANEMALLOC_OPERATOR void operator delete(void* block, std::align_val_t) noexcept {
  operator delete(block);
}
LANEMALLOC_OPERATOR void operator delete[](void* block, std::align_val_t) noexcept {
  operator delete(block);
}
LANEMALLOC_OPERATOR void operator delete(void* block, std::size_t, std::align_val_t) noexcept {
  operator delete(block);
}
LANEMALLOC_OPERATOR void operator delete[](void* block, std::size_t, std::align_val_t) noexcept {
  operator delete(block);
}
#endif

#endif  // LANEMALLOC_SERVES_OTHER_OBJECTS

#pragma nv_diagnostic pop
#undef LANEMALLOC_OPERATOR
