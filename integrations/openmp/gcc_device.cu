// Replaces malloc and new in GCC's offloaded regions: OpenMP's, or with LANEMALLOC_OPENACC those of
// OpenACC. GCC parses a source for the host alone, so it cannot compile the allocator; but its
// objects for NVIDIA's GPUs are PTX, and so is this one.

// OpenMP's runtime fits a launch to the kernel's registers. OpenACC's ends the program instead, so
// there the allocator has to leave room for `num_workers(32)`.
#ifdef LANEMALLOC_OPENACC
#define LANEMALLOC_MAX_REGISTERS 64
#include <lanemalloc/override/registers.hpp>
#endif
#if defined(LANEMALLOC_OPENACC) && defined(__local_maxnreg__)
#define LANEMALLOC_CALLED __device__ __noinline__ __local_maxnreg__(LANEMALLOC_MAX_REGISTERS)
#else
#define LANEMALLOC_CALLED __device__ __noinline__
#endif

// Included last, because registers.hpp changes how it is compiled.
#include <lanemalloc/openmp/bound_heaps.hpp>

#ifdef __CUDA_ARCH__

extern "C" {
extern __device__ lanemalloc_omp_binding lanemalloc_omp_bound;  // in handover.h or acc_handover.h
#ifndef LANEMALLOC_OPENACC
// For each warp: 0 while its lanes are copies of one OpenMP thread, all ones in a `simd` loop.
extern __shared__ unsigned __nvptx_uni[32];
#endif
}

namespace lanemalloc::detail {
namespace {

__device__ bound_heaps heaps() { return bound_heaps(lanemalloc_omp_bound); }

#ifdef LANEMALLOC_OPENACC
// Outside a vector loop only one lane of a warp runs, so each lane that is here wants its own call.
template <class Call>
__device__ __forceinline__ u64 once_a_thread(Call call) {
  return call();
}
#else
constexpr unsigned all_lanes = ~0U;

// Lanes that are copies of one thread must make one call, and all get its result. The flag alone
// does not tell: the first lane to leave a `simd` loop clears it, while others may still be inside.
// But then not all lanes are here, and GCC keeps copies together.
template <class Call>
__device__ __forceinline__ u64 once_a_thread(Call call) {
  const bool are_copies = __activemask() == all_lanes && __nvptx_uni[threadIdx.y] == 0;
  u64 result = 0;
  if (are_copies) __syncwarp(all_lanes);
  if (!are_copies || native_platform::lane() == 0) result = call();
  if (!are_copies) return result;
  __syncwarp(all_lanes);
  return __shfl_sync(all_lanes, result, 0);
}
#endif

template <class Call>
__device__ __forceinline__ void* block_from(Call call) {
  return reinterpret_cast<void*>(once_a_thread([&] { return reinterpret_cast<u64>(call()); }));
}

LANEMALLOC_CALLED void* allocate(usize bytes) {
  return block_from([=] { return heaps().for_new_blocks().malloc(bytes); });
}

LANEMALLOC_CALLED void* allocate_zeroed(usize count, usize bytes) {
  return block_from([=] { return heaps().for_new_blocks().calloc(count, bytes); });
}

LANEMALLOC_CALLED void* allocate_aligned(usize alignment, usize bytes) {
  return block_from([=] { return heaps().for_new_blocks().aligned_alloc(alignment, bytes); });
}

LANEMALLOC_CALLED void* reallocate(void* block, usize bytes) {
  return block_from([=] { return heaps().owner_of(block).realloc(block, bytes); });
}

LANEMALLOC_CALLED void release(void* block) {
  once_a_thread([=] {
    heaps().owner_of(block).free(block);
    return u64{0};
  });
}

LANEMALLOC_CALLED usize usable_size(void* block) {
  return once_a_thread([=] { return heaps().owner_of(block).usable_size(block); });
}

}  // namespace

// nvcc has its own ideas about these names, so gcc_archive.cpp takes the prefix off afterwards.
// They are weak, so that a program keeps any that it defines for itself.
#define LANEMALLOC_EXPORT(result, symbol, parameters, call)                                     \
  extern "C" __device__ inline __attribute__((used)) result lanemalloc_as_##symbol parameters { \
    return call;                                                                                \
  }

// GCC gives these three other names, since CUDA has the plain ones.
LANEMALLOC_EXPORT(void*, __nvptx_malloc, (usize bytes), allocate(bytes))
LANEMALLOC_EXPORT(void, __nvptx_free, (void* block), release(block))
LANEMALLOC_EXPORT(void*, __nvptx_realloc, (void* block, usize bytes), reallocate(block, bytes))
LANEMALLOC_OMP_COMMON_FUNCTIONS(LANEMALLOC_EXPORT)
// `new T[n]` calls this if the size overflows, and the device has no C++ runtime to throw with.
LANEMALLOC_EXPORT(usize, __cxa_throw_bad_array_new_length, (), (native_platform::trap(), 0))

}  // namespace lanemalloc::detail

#endif
