// The C allocation functions, for the device passes. `std::` and `cuda::std::` forward to these.
#pragma once

#include <cstdlib>
#include <lanemalloc/override/unit.hpp>

#define LANEMALLOC_REPLACEMENT inline __attribute__((always_inline))

// CUDA's heap has three entry points. With -rdc=true each unit exports them, as weak symbols, so
// that the device linker also binds objects that were compiled without this header to our heap.
// registers.hpp says when that is safe.
#ifdef LANEMALLOC_SERVES_OTHER_OBJECTS
#define LANEMALLOC_ENTRY_POINT LANEMALLOC_REPLACEMENT __attribute__((used))
#else
#define LANEMALLOC_ENTRY_POINT LANEMALLOC_REPLACEMENT
#endif

// The C library declares some of these for the host alone.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 20040

extern "C" {

__host__ __device__ LANEMALLOC_ENTRY_POINT void* malloc(size_t bytes) noexcept {
  LANEMALLOC_FORWARD(lanemalloc::detail::unit::allocate(bytes));
}

__host__ __device__ LANEMALLOC_ENTRY_POINT void free(void* block) noexcept {
  lanemalloc::detail::unit::release(block);
}

__device__ LANEMALLOC_ENTRY_POINT void* __cuda_syscall_aligned_malloc(size_t bytes,
                                                                      size_t alignment) {
  LANEMALLOC_FORWARD(lanemalloc::detail::unit::allocate_aligned(alignment, bytes));
}

__host__ __device__ LANEMALLOC_REPLACEMENT void* calloc(size_t count, size_t bytes) noexcept {
  LANEMALLOC_FORWARD(lanemalloc::detail::unit::allocate_zeroed(count, bytes));
}

__host__ __device__ LANEMALLOC_REPLACEMENT void* realloc(void* block, size_t bytes) noexcept {
  LANEMALLOC_FORWARD(lanemalloc::detail::unit::reallocate(block, bytes));
}

__host__ __device__ LANEMALLOC_REPLACEMENT void* aligned_alloc(size_t alignment,
                                                               size_t bytes) noexcept {
  LANEMALLOC_FORWARD(lanemalloc::detail::unit::allocate_aligned(alignment, bytes));
}

__host__ __device__ LANEMALLOC_REPLACEMENT size_t malloc_usable_size(void* block) noexcept {
  return lanemalloc::detail::unit::usable_size(block);
}

}  // extern "C"

// CUDA's headers have defined this one already, and nvcc binds it to CUDA's heap as it does the
// built-in operators (see operators.hpp). Its parameters are those of the entry point.
#define __nv_aligned_device_malloc __cuda_syscall_aligned_malloc

#pragma nv_diagnostic pop
#undef LANEMALLOC_ENTRY_POINT
#undef LANEMALLOC_REPLACEMENT
