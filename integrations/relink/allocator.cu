// The allocator, for code that calls `malloc` as it would CUDA's. The build makes machine code of
// it for bind.cpp, and PTX for the driver's linker.

// Code that uses the explicit API has the allocator's templates too, perhaps of another version.
// A linker would merge them with these.
#define lanemalloc lanemalloc_relinked  // NOLINT(readability-identifier-naming)
#include <lanemalloc/heap_ref.hpp>
#include <lanemalloc/override/extended_calls.hpp>
#include <lanemalloc/override/handle_name.hpp>

// Null until the host fills it. It is not in constant memory, all of which the other code may need.
// bind.cpp puts the exact stack in its name.
#define LANEMALLOC_HANDLE LANEMALLOC_HANDLE_NAME(1024, linked)
extern "C" {
__device__ void* LANEMALLOC_HANDLE;
}

#ifdef __CUDA_ARCH__

using lanemalloc::heap_ref;
using lanemalloc::detail::usize;

namespace {

using lanemalloc::detail::heap_handle;
using platform = lanemalloc::detail::native_platform;
using source = lanemalloc::detail::host_source<platform>;
using taking = lanemalloc::detail::allocator<platform, source>;
using giving =
    lanemalloc::detail::deallocator<platform, source, lanemalloc::detail::ring_slots_per_class>;
using lanes = lanemalloc::detail::wave<platform>;

__device__ void* handle() {
  // No kernel writes it, so it can come through the read-only cache.
  return reinterpret_cast<void*>(
      __ldg(reinterpret_cast<const unsigned long long*>(&LANEMALLOC_HANDLE)));
}
__device__ heap_ref heap() { return heap_ref(handle()); }
__device__ heap_handle own() { return heap_handle(handle()); }

}  // namespace

// The steps of malloc and free, which tail_calls.cpp knows by name.
#define LANEMALLOC_STEP extern "C" __device__ __noinline__ __attribute__((used))

LANEMALLOC_STEP taking::progress lanemalloc_malloc_together(usize bytes) {
  return taking::try_together(own(), bytes);
}
LANEMALLOC_STEP taking::progress lanemalloc_malloc_untried(usize bytes) {
  return taking::untried(bytes);
}
LANEMALLOC_STEP taking::progress lanemalloc_malloc_apart(usize bytes) {
  return taking::try_apart(own(), lanes::all_active(), bytes);
}
LANEMALLOC_STEP void* lanemalloc_malloc_together_rest(taking::progress got) {
  return taking::finish(own(), taking::complete_together(own(), got), false);
}
LANEMALLOC_STEP void* lanemalloc_malloc_apart_rest(taking::progress got) {
  return taking::finish(own(), taking::complete_apart(own(), got), false);
}
LANEMALLOC_STEP giving::progress lanemalloc_free_together(void* block) {
  return giving::try_together(own(), block);
}
LANEMALLOC_STEP giving::progress lanemalloc_free_apart(void* block) {
  return giving::try_apart(own(), lanes::all_active(), block);
}
LANEMALLOC_STEP void lanemalloc_free_rest(giving::progress left) { giving::finish(own(), left); }

// The conditions of allocate() and deallocate() below. tail_calls.cpp makes a jump of each trap.
#define LANEMALLOC_FORK(name, Type, condition)                \
  LANEMALLOC_STEP Type lanemalloc_##name##_fork(Type value) { \
    if (condition) __trap();                                  \
    return value;                                             \
  }

LANEMALLOC_FORK(malloc, usize, lanes::all_active().is_full())
LANEMALLOC_FORK(malloc_full, usize, taking::may_try_together(value))
LANEMALLOC_FORK(malloc_together, taking::progress, !value.is_done())
LANEMALLOC_FORK(malloc_apart, taking::progress, !value.is_done())
LANEMALLOC_FORK(free, usize, lanes::all_active().is_full())
LANEMALLOC_FORK(free_rest, giving::progress, !value.is_done())

// anchor.cu calls it, so that the linker keeps them.
LANEMALLOC_STEP void lanemalloc_forks(taking::progress* got, giving::progress* left) {
  got->bytes =
      lanemalloc_free_fork(lanemalloc_malloc_full_fork(lanemalloc_malloc_fork(got->bytes)));
  *got = lanemalloc_malloc_apart_fork(lanemalloc_malloc_together_fork(*got));
  *left = lanemalloc_free_rest_fork(*left);
}

namespace {

__device__ __forceinline__ void* allocate(usize bytes) {
  if (lanes::all_active().is_full()) {
    const auto got = taking::may_try_together(bytes) ? lanemalloc_malloc_together(bytes)
                                                     : lanemalloc_malloc_untried(bytes);
    return got.is_done() ? got.block() : lanemalloc_malloc_together_rest(got);
  }
  const auto got = lanemalloc_malloc_apart(bytes);
  return got.is_done() ? got.block() : lanemalloc_malloc_apart_rest(got);
}

__device__ __forceinline__ void deallocate(void* block) {
  const auto left = lanes::all_active().is_full() ? lanemalloc_free_together(block)
                                                  : lanemalloc_free_apart(block);
  if (!left.is_done()) lanemalloc_free_rest(left);
}

}  // namespace

// For realloc, since a program may have a malloc and a free of its own.
LANEMALLOC_STEP void* lanemalloc_malloc(usize bytes) { return allocate(bytes); }
LANEMALLOC_STEP void lanemalloc_free(void* block) { deallocate(block); }

namespace {

// So that realloc holds few registers of its own.
struct called_heap {
  __device__ static void* malloc(usize bytes) { return lanemalloc_malloc(bytes); }
  __device__ static void free(void* block) { lanemalloc_free(block); }
};

__device__ __noinline__ void* allocate_aligned(usize alignment, usize bytes) {
  return heap().aligned_alloc(alignment, bytes);
}

__device__ __noinline__ void* allocate_zeroed(usize count, usize bytes) {
  return heap().calloc(count, bytes);
}

__device__ __forceinline__ void* reallocate(void* block, usize bytes) {
  if (handle() == nullptr) return nullptr;
  return lanemalloc::detail::malloc_family<platform, source>(handle()).realloc(called_heap(), block,
                                                                               bytes);
}

__device__ __noinline__ usize measure(void* block) { return heap().usable_size(block); }

}  // namespace

// Weak, so that code keeps any of these that it defines for itself. ptx.cpp has the same list.
#define LANEMALLOC_EXPORT extern "C" __host__ __device__ inline __attribute__((used))

// The C library declares some of these for the host alone.
#pragma nv_diag_suppress 20040

LANEMALLOC_EXPORT void* malloc(usize bytes) noexcept { return allocate(bytes); }
LANEMALLOC_EXPORT void free(void* block) noexcept { deallocate(block); }

extern "C" __device__ inline __attribute__((used)) void* __cuda_syscall_aligned_malloc(
    usize first, usize second) {
  namespace call = lanemalloc::extended_call;
  const usize operand = first & call::greatest_operand;
  switch (first - operand) {
    case call::zeroed:
      return allocate_zeroed(operand, second);
    case call::resized:
      return reallocate(reinterpret_cast<void*>(second), operand);
    case call::measured:
      return reinterpret_cast<void*>(measure(reinterpret_cast<void*>(second)));
    default:
      return allocate_aligned(second, first);
  }
}

LANEMALLOC_EXPORT void* calloc(usize count, usize bytes) noexcept {
  return allocate_zeroed(count, bytes);
}

LANEMALLOC_EXPORT void* realloc(void* block, usize bytes) noexcept {
  return reallocate(block, bytes);
}

LANEMALLOC_EXPORT void* aligned_alloc(usize alignment, usize bytes) noexcept {
  return allocate_aligned(alignment, bytes);
}

LANEMALLOC_EXPORT usize malloc_usable_size(void* block) noexcept { return measure(block); }

#endif
