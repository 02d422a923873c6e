// The allocator, for code that calls `malloc` as it would CUDA's. The build makes machine code of
// it for bind.cpp, and PTX for the driver's linker. A second machine code, with
// LANEMALLOC_FINDS_CALLERS, also tells a tracked heap where each call came from.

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
#ifdef LANEMALLOC_FINDS_CALLERS
// function_table.cpp makes a table of it.
__device__ unsigned long long lanemalloc_functions = ~0ULL;
#endif
}

#ifdef __CUDA_ARCH__

using lanemalloc::heap_ref;
using lanemalloc::detail::u64;
using lanemalloc::detail::usize;

namespace {

using lanemalloc::detail::heap_handle;
using platform = lanemalloc::detail::native_platform;
using source = lanemalloc::detail::host_source<platform>;
using taking = lanemalloc::detail::allocator<platform, source>;
using giving =
    lanemalloc::detail::deallocator<platform, source, lanemalloc::detail::ring_slots_per_class>;
using family = lanemalloc::detail::malloc_family<platform, source>;
using recorder = lanemalloc::detail::site_recorder<platform>;
using lanes = lanemalloc::detail::wave<platform>;

__device__ void* handle() {
  // No kernel writes it, so it can come through the read-only cache.
  return reinterpret_cast<void*>(
      __ldg(reinterpret_cast<const unsigned long long*>(&LANEMALLOC_HANDLE)));
}

#ifdef LANEMALLOC_FINDS_CALLERS
constexpr bool finds_callers = true;
#else
constexpr bool finds_callers = false;
#endif

// Such calls are recorded on their way in. A profile may start or end while one is in its steps.
__device__ bool is_recorded_here() { return finds_callers && heap_handle(handle()).is_tracked(); }
__device__ heap_handle own() {
  return finds_callers ? heap_handle(handle()).untracked() : heap_handle(handle());
}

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
  return taking::finish(own(), taking::complete_together(own(), got), 0, false);
}
LANEMALLOC_STEP void* lanemalloc_malloc_apart_rest(taking::progress got) {
  return taking::finish(own(), taking::complete_apart(own(), got), 0, false);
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

#ifdef LANEMALLOC_FINDS_CALLERS
LANEMALLOC_FORK(malloc_tracked, usize, is_recorded_here())
LANEMALLOC_FORK(free_tracked, usize, is_recorded_here())
LANEMALLOC_STEP void* lanemalloc_malloc_tracked(usize bytes);
LANEMALLOC_STEP void lanemalloc_free_tracked(void* block);
#endif

// anchor.cu calls it, so that the linker keeps them.
LANEMALLOC_STEP void lanemalloc_forks(taking::progress* got, giving::progress* left) {
  got->bytes =
      lanemalloc_free_fork(lanemalloc_malloc_full_fork(lanemalloc_malloc_fork(got->bytes)));
  *got = lanemalloc_malloc_apart_fork(lanemalloc_malloc_together_fork(*got));
  *left = lanemalloc_free_rest_fork(*left);
#ifdef LANEMALLOC_FINDS_CALLERS
  got->bytes = lanemalloc_free_tracked_fork(lanemalloc_malloc_tracked_fork(lanemalloc_functions));
  lanemalloc_free_tracked(lanemalloc_malloc_tracked(got->bytes));
#endif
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

// Of the function that this is inlined in. stamps.cpp makes
// these instructions read the return address and the kernel's address instead.
__device__ __forceinline__ u64 own_caller() {
  if (!finds_callers) return 0;
  // NOLINTBEGIN(misc-const-correctness): the check does not see into asm
  unsigned address = 0;
  unsigned kernel = 0;
  // NOLINTEND(misc-const-correctness)
  asm volatile("mov.u32 %0, %%lanemask_gt; mov.u32 %1, %%lanemask_ge;"
               : "=r"(address), "=r"(kernel));
  return (u64{lanemalloc::detail::blank_stamp + (kernel >> 7)} << 32) | address;
}

// The slow path would record these too, but take several times as long.
__device__ __noinline__ void* allocate_tracked(usize bytes, u64 caller) {
  void* const block = taking::allocate(own(), bytes, 0);
  recorder::note_malloc(own().map(), block, bytes, caller);
  return block;
}

__device__ __noinline__ void deallocate_tracked(void* block, u64 caller) {
  recorder::note_free(own().map(), block, caller);
  giving::deallocate(own(), block);
}

// So that realloc holds few registers of its own.
struct called_heap {
  __device__ void* malloc(usize bytes) const {
    return is_recorded_here() ? allocate_tracked(bytes, caller) : lanemalloc_malloc(bytes);
  }
  __device__ void free(void* block) const {
    return is_recorded_here() ? deallocate_tracked(block, caller) : lanemalloc_free(block);
  }

  u64 caller;
};

__device__ __noinline__ void* allocate_aligned(usize alignment, usize bytes, u64 caller) {
  return handle() == nullptr ? nullptr : family(handle(), caller).aligned_alloc(alignment, bytes);
}

__device__ __noinline__ void* allocate_zeroed(usize count, usize bytes, u64 caller) {
  return handle() == nullptr ? nullptr : family(handle(), caller).calloc(count, bytes);
}

__device__ __forceinline__ void* reallocate(void* block, usize bytes, u64 caller) {
  if (handle() == nullptr) return nullptr;
  return family(handle(), caller).realloc(called_heap{caller}, block, bytes);
}

__device__ __noinline__ usize measure(void* block) { return heap_ref(handle()).usable_size(block); }

}  // namespace

#ifdef LANEMALLOC_FINDS_CALLERS
// Where tail_calls.cpp sends a tracked heap's calls, which still have the program's return address.
LANEMALLOC_STEP void* lanemalloc_malloc_tracked(usize bytes) {
  return allocate_tracked(bytes, own_caller());
}
LANEMALLOC_STEP void lanemalloc_free_tracked(void* block) {
  deallocate_tracked(block, own_caller());
}
#endif

// Weak, so that code keeps any of these that it defines for itself. ptx.cpp has the same list.
#define LANEMALLOC_EXPORT extern "C" __host__ __device__ inline __attribute__((used))

// The C library declares some of these for the host alone.
#pragma nv_diag_suppress 20040

LANEMALLOC_EXPORT void* malloc(usize bytes) noexcept {
  const u64 caller = own_caller();
  return is_recorded_here() ? allocate_tracked(bytes, caller) : allocate(bytes);
}
LANEMALLOC_EXPORT void free(void* block) noexcept {
  const u64 caller = own_caller();
  return is_recorded_here() ? deallocate_tracked(block, caller) : deallocate(block);
}

extern "C" __device__ inline __attribute__((used)) void* __cuda_syscall_aligned_malloc(
    usize first, usize second) {
  namespace call = lanemalloc::extended_call;
  const u64 caller = own_caller();
  const usize operand = first & call::greatest_operand;
  switch (first - operand) {
    case call::zeroed:
      return allocate_zeroed(operand, second, caller);
    case call::resized:
      return reallocate(reinterpret_cast<void*>(second), operand, caller);
    case call::measured:
      return reinterpret_cast<void*>(measure(reinterpret_cast<void*>(second)));
    default:
      return allocate_aligned(second, first, caller);
  }
}

LANEMALLOC_EXPORT void* calloc(usize count, usize bytes) noexcept {
  return allocate_zeroed(count, bytes, own_caller());
}

LANEMALLOC_EXPORT void* realloc(void* block, usize bytes) noexcept {
  return reallocate(block, bytes, own_caller());
}

LANEMALLOC_EXPORT void* aligned_alloc(usize alignment, usize bytes) noexcept {
  return allocate_aligned(alignment, bytes, own_caller());
}

LANEMALLOC_EXPORT usize malloc_usable_size(void* block) noexcept { return measure(block); }

#endif
