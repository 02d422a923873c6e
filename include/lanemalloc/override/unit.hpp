// What each translation unit has for itself: the heap's handle, and the operations on it.
#pragma once

#include <lanemalloc/base/forward_call.hpp>
#include <lanemalloc/override/handle_name.hpp>
#include <lanemalloc/override/slot.hpp>

#if defined(LANEMALLOC_NVPTX) || defined(LANEMALLOC_AMDGCN)
#include <lanemalloc/override/registers.hpp>
// Included last, because registers.hpp changes how it is compiled.
#include <lanemalloc/heap_ref.hpp>
#endif

namespace lanemalloc::detail::unit {

// Unoptimised, the allocator takes about 3 KiB of stack.
#if defined(__CUDACC_DEBUG__) || (!defined(__NVCC__) && !defined(__OPTIMIZE__))
#define LANEMALLOC_HANDLE LANEMALLOC_HANDLE_NAME(4096, inlined)
#else
#define LANEMALLOC_HANDLE LANEMALLOC_HANDLE_NAME(1024, inlined)
#endif

// Null until the host fills it, ahead of the first launch. Constant memory spares every call a
// load, but a program may need all 64 KiB of it.
#ifdef LANEMALLOC_NO_CONSTANT_MEMORY
static __device__ void* LANEMALLOC_HANDLE;
#else
static __constant__ void* LANEMALLOC_HANDLE;
#endif

// Unless host code names the variable, a compiler may take it to be null for good.
#ifdef __HIP__
static slot handle_slot(&LANEMALLOC_HANDLE, LANEMALLOC_ABI_VERSION);
#else
static const bool is_linked = lanemalloc_drop_in(&LANEMALLOC_HANDLE);
#endif

#if defined(LANEMALLOC_NVPTX) || defined(LANEMALLOC_AMDGCN)

// Where functions are compiled one by one, only those of ours can be held to a register count. For
// AMD's GPUs, each inlined copy would take seconds to compile.
#if defined(__CUDACC_RDC__) || defined(__CUDACC_DEBUG__) || defined(LANEMALLOC_AMDGCN)
#define LANEMALLOC_OPERATION inline LANEMALLOC_OUTLINE
#else
#define LANEMALLOC_OPERATION LANEMALLOC_INLINE
#endif

static LANEMALLOC_OPERATION void* allocate(usize bytes) {
  LANEMALLOC_FORWARD(heap_ref(LANEMALLOC_HANDLE).malloc(bytes));
}
static LANEMALLOC_OPERATION void release(void* block) { heap_ref(LANEMALLOC_HANDLE).free(block); }

static LANEMALLOC_OPERATION void* allocate_zeroed(usize count, usize bytes) {
  LANEMALLOC_FORWARD(heap_ref(LANEMALLOC_HANDLE).calloc(count, bytes));
}

static LANEMALLOC_OPERATION void* allocate_aligned(usize alignment, usize bytes) {
  LANEMALLOC_FORWARD(heap_ref(LANEMALLOC_HANDLE).aligned_alloc(alignment, bytes));
}

static LANEMALLOC_OPERATION void* reallocate(void* block, usize bytes) {
  LANEMALLOC_FORWARD(heap_ref(LANEMALLOC_HANDLE).realloc(block, bytes));
}

static LANEMALLOC_OPERATION usize usable_size(const void* block) {
  return heap_ref(LANEMALLOC_HANDLE).usable_size(block);
}

#undef LANEMALLOC_OPERATION
#endif
#undef LANEMALLOC_HANDLE

}  // namespace lanemalloc::detail::unit
