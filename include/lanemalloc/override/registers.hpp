// Keeps kernels that allocate launchable with 1,024 threads a block, as they are on CUDA's heap.
// It has to come before the allocator's headers.
//
// With -rdc=true or -G, ptxas compiles each function by itself and lets it take all the registers
// it likes. Its callers then need as many, and a caller that __launch_bounds__ holds to fewer does
// not compile. In other builds ptxas fits a function to each kernel, and warns of a stated limit.
#pragma once

#include <lanemalloc/base/config.hpp>

// Objects that were compiled without the drop-in count on `malloc` and `free` to leave every
// register from the 32nd up alone, as CUDA's own do. The device linker does not check that.
#if !defined(LANEMALLOC_MAX_REGISTERS) && defined(__CUDACC_RDC__)
#define LANEMALLOC_MAX_REGISTERS 32
#elif !defined(LANEMALLOC_MAX_REGISTERS)
#define LANEMALLOC_MAX_REGISTERS 64
#endif
#if defined(__CUDACC_RDC__) && defined(__local_maxnreg__) && LANEMALLOC_MAX_REGISTERS <= 32
#define LANEMALLOC_SERVES_OTHER_OBJECTS
#endif

#if defined(__local_maxnreg__) && (defined(__CUDACC_RDC__) || defined(__CUDACC_DEBUG__))
#undef LANEMALLOC_OUTLINE
#define LANEMALLOC_OUTLINE \
  LANEMALLOC_HOST_DEVICE __attribute__((noinline)) __local_maxnreg__(LANEMALLOC_MAX_REGISTERS)
#endif

// Under -G, forced inlining takes ten times the stack, and ten times as long to compile.
#if defined(__local_maxnreg__) && defined(__CUDACC_DEBUG__)
#undef LANEMALLOC_INLINE
#define LANEMALLOC_INLINE LANEMALLOC_HOST_DEVICE inline __local_maxnreg__(LANEMALLOC_MAX_REGISTERS)
#endif

// So it does under clang without -O.
#if defined(__clang__) && !defined(__NVCC__) && !defined(__OPTIMIZE__)
#undef LANEMALLOC_INLINE
#define LANEMALLOC_INLINE LANEMALLOC_HOST_DEVICE inline
#endif
