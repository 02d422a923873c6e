// The allocator, for code that calls `malloc` as it would CUDA's. The build makes machine code of
// it for bind.cpp, and PTX for the driver's linker. A second machine code, with
// LANEMALLOC_FINDS_CALLERS, also tells a tracked heap where each call came from.

// Code that uses the explicit API has the allocator's templates too, perhaps of another version.
// A linker would merge them with these.
#define lanemalloc lanemalloc_relinked  // NOLINT(readability-identifier-naming)
#include <lanemalloc/core/malloc_family.hpp>
#include <lanemalloc/link/host_source.hpp>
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

#include "unyielding_platform.cuh"

using lanemalloc::detail::u64;
using lanemalloc::detail::usize;

namespace {

using lanemalloc::detail::heap_handle;
using platform = lanemalloc::detail::unyielding_platform;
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

// Such calls are recorded outside their steps, which a profile that starts or ends must not upset.
__device__ bool is_recorded_here() { return finds_callers && heap_handle(handle()).is_tracked(); }
__device__ heap_handle own() {
  return finds_callers ? heap_handle(handle()).untracked() : heap_handle(handle());
}

// The start of a `taking::progress`, so that one step can follow either.
struct served {
  void* block;
#ifdef LANEMALLOC_FINDS_CALLERS
  usize failed_bytes = 0;
  unsigned is_noted = 0;
  unsigned are_all_noted = 0;
#endif
};

__device__ __forceinline__ served finish(const taking::progress& got) {
#ifdef LANEMALLOC_FINDS_CALLERS
  if (!got.is_done()) {
    const usize bytes = got.bytes;
    lanemalloc::detail::force_to_stack(bytes);
    void* const block = taking::finish(own(), got, 0, false);
    return {block, bytes};
  }
#endif
  return {taking::finish(own(), got, 0, false)};
}

// Of the function that this is inlined in. stamps.cpp makes these instructions read the return
// address and the kernel's address instead.
__device__ __forceinline__ u64 own_caller() {
  if (!finds_callers) return 0;
  // NOLINTBEGIN(misc-const-correctness): the check does not see into asm
  unsigned address = 0;
  unsigned stamp = 0;
  // NOLINTEND(misc-const-correctness)
  // The sum is made here, or the compiler would drop the stamp's unused bits.
  asm volatile(
      "mov.u32 %0, %%lanemask_gt; mov.u32 %1, %%lanemask_ge; shr.u32 %1, %1, 7; add.u32 %1, %1, %2;"
      : "=r"(address), "=r"(stamp)
      : "n"(lanemalloc::detail::blank_stamp));
  return (u64{stamp} << 32) | address;
}

// More lanes than this do better to share their atomic operations.
constexpr unsigned most_lanes_apart = 12;

__device__ __forceinline__ bool may_note_apart(lanes all) {
  return all.size() <= most_lanes_apart && !own().is_checked();
}
__device__ __forceinline__ bool has_noted_malloc(lanes all, void* block, u64 caller) {
  return may_note_apart(all) && recorder::try_note_malloc(own().unchecked_map(), block, caller);
}
__device__ __forceinline__ bool has_noted_free(lanes all, void* block) {
  return may_note_apart(all) && recorder::try_note_free(own().unchecked_map(), block);
}

// The lanes go on together, or the wave would stay split for the rest of the kernel.
template <class Note>
__device__ __forceinline__ void note_unless(lanes all, bool is_noted, Note note) {
  if (!all.quick_any(!is_noted)) return;
  const auto rest = all.where(!is_noted);
  if (!is_noted) note(rest);
  all.sync();
}

}  // namespace

// The steps of malloc and free, which tail_calls.cpp knows by name.
#define LANEMALLOC_STEP extern "C" __device__ __noinline__ __attribute__((used))

LANEMALLOC_STEP taking::progress lanemalloc_malloc_together(usize bytes) {
  return taking::try_together(own(), bytes);
}
LANEMALLOC_STEP served lanemalloc_malloc_shared(usize bytes) {
  return finish(taking::try_shared(own(), bytes));
}
LANEMALLOC_STEP taking::progress lanemalloc_malloc_apart(usize bytes) {
  return taking::try_apart(own(), lanes::all_active(), bytes);
}
LANEMALLOC_STEP served lanemalloc_malloc_together_rest(taking::progress got) {
  return finish(taking::complete_together(own(), got));
}
LANEMALLOC_STEP served lanemalloc_malloc_apart_rest(taking::progress got) {
  return finish(taking::complete_apart(own(), got));
}
LANEMALLOC_STEP giving::progress lanemalloc_free_together(void* block) {
  return giving::try_together(own(), block);
}
LANEMALLOC_STEP giving::progress lanemalloc_free_apart(void* block) {
  return giving::try_apart(own(), lanes::all_active(), block);
}
LANEMALLOC_STEP void lanemalloc_free_rest(giving::progress left) { giving::finish(own(), left); }

// Every call ends here, and so leaves the descriptor of global memory in the first uniform
// registers, which a warp's lanes share. In a recursive function with -rdc=true, ptxas lets lanes
// run ahead to a call while others still need that descriptor, and on CUDA's heap that works.
LANEMALLOC_STEP void* lanemalloc_leave(void* result) {
  // It stores nothing, but the assembler does not know that.
  asm volatile(
      "{ .reg .pred p; .reg .b32 own; mov.u32 own, %%lanemask_eq; setp.eq.u32 p, own, 0;"
      "  @p st.global.u8 [%0], 0; }"
      :
      : "l"(result));
  return result;
}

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
// tail_calls.cpp puts these after malloc's steps and before free's, where they still have the
// program's return address.
static __device__ __forceinline__ served with_verdict(lanes all, served got, bool is_noted) {
  return {got.block, got.failed_bytes, is_noted ? 1U : 0U, all.quick_any(!is_noted) ? 0U : 1U};
}

LANEMALLOC_FORK(malloc_tracked, served, is_recorded_here())
LANEMALLOC_FORK(malloc_noted, served, value.are_all_noted == 0)
LANEMALLOC_FORK(free_tracked, usize, is_recorded_here())
LANEMALLOC_FORK(free_noted, served, value.are_all_noted == 0)

LANEMALLOC_STEP served lanemalloc_malloc_note(served got) {
  const auto all = lanes::all_active();
  return with_verdict(all, got, has_noted_malloc(all, got.block, own_caller()));
}
LANEMALLOC_STEP void* lanemalloc_malloc_note_rest(served got) {
  const u64 caller = own_caller();
  note_unless(lanes::all_active(), got.is_noted != 0, [&](lanes rest) {
    recorder::note_malloc(rest, own().map(), got.block, got.failed_bytes, caller);
  });
  return got.block;
}
LANEMALLOC_STEP served lanemalloc_free_note(void* block) {
  const auto all = lanes::all_active();
  return with_verdict(all, {block}, has_noted_free(all, block));
}
LANEMALLOC_STEP void* lanemalloc_free_note_rest(served given) {
  const u64 caller = own_caller();
  note_unless(lanes::all_active(), given.is_noted != 0,
              [&](lanes rest) { recorder::note_free(rest, own().map(), given.block, caller); });
  return given.block;
}
#endif

// anchor.cu calls it, so that the linker keeps them.
LANEMALLOC_STEP void lanemalloc_forks(taking::progress* got, giving::progress* left) {
  got->bytes =
      lanemalloc_free_fork(lanemalloc_malloc_full_fork(lanemalloc_malloc_fork(got->bytes)));
  *got = lanemalloc_malloc_apart_fork(lanemalloc_malloc_together_fork(*got));
  *left = lanemalloc_free_rest_fork(*left);
#ifdef LANEMALLOC_FINDS_CALLERS
  got->bytes = lanemalloc_free_tracked_fork(lanemalloc_functions);
  const served taken =
      lanemalloc_malloc_note(lanemalloc_malloc_tracked_fork({left->other, got->bytes}));
  const served given =
      lanemalloc_free_note(lanemalloc_malloc_note_rest(lanemalloc_malloc_noted_fork(taken)));
  left->other = lanemalloc_free_note_rest(lanemalloc_free_noted_fork(given));
#endif
}

namespace {

__device__ __forceinline__ void* allocate(usize bytes) {
  if (lanes::all_active().is_full()) {
    if (!taking::may_try_together(bytes)) return lanemalloc_malloc_shared(bytes).block;
    const auto got = lanemalloc_malloc_together(bytes);
    return got.is_done() ? got.block() : lanemalloc_malloc_together_rest(got).block;
  }
  const auto got = lanemalloc_malloc_apart(bytes);
  return got.is_done() ? got.block() : lanemalloc_malloc_apart_rest(got).block;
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

// For tracked calls that do not jump, or whose caller is not where they return to. The steps above
// would jump on, and the slow path would take far longer.
__device__ __noinline__ taking::progress try_together_untracked(usize bytes) {
  return taking::try_together(own(), bytes);
}
// It takes the caller's lanes: here others may have joined them, and a full mask means "together".
__device__ __noinline__ taking::progress try_apart_untracked(usize bytes, platform::mask apart) {
  return taking::try_apart(own(), lanes::again(apart), bytes);
}
__device__ __forceinline__ taking::progress try_untracked(usize bytes) {
  const auto all = lanes::all_active();
  if (!all.is_full()) return try_apart_untracked(bytes, all.lanes());
  return taking::may_try_together(bytes) ? try_together_untracked(bytes)
                                         : taking::untried(all, bytes);
}
__device__ __noinline__ void* finish_untracked(taking::progress got) {
  const bool is_together =
      lanes::again(got.lanes).is_full() && got.status != taking::progress::untried;
  return taking::finish(
      own(),
      is_together ? taking::complete_together(own(), got) : taking::complete_apart(own(), got), 0,
      false);
}

__device__ __forceinline__ void* allocate_tracked(usize bytes, u64 caller) {
  const taking::progress got = try_untracked(bytes);
  void* const block = got.is_done() ? got.block() : finish_untracked(got);
  const auto all = lanes::all_active();
  note_unless(all, has_noted_malloc(all, block, caller),
              [&](lanes /*rest*/) { recorder::note_malloc(own().map(), block, bytes, caller); });
  return block;
}
__device__ __forceinline__ void* with_free_noted(void* block, u64 caller) {
  const auto all = lanes::all_active();
  note_unless(all, has_noted_free(all, block),
              [&](lanes /*rest*/) { recorder::note_free(own().map(), block, caller); });
  return block;
}

// So that realloc holds few registers of its own.
struct called_heap {
  __device__ void* malloc(usize bytes) const {
    return is_recorded_here() ? allocate_tracked(bytes, caller) : lanemalloc_malloc(bytes);
  }
  __device__ void free(void* block) const {
    lanemalloc_free(is_recorded_here() ? with_free_noted(block, caller) : block);
  }

  u64 caller;
};

}  // namespace

// yields.cpp knows these by their namespace.
namespace lanemalloc {
namespace {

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

__device__ __noinline__ void* call_reallocate(void* block, usize bytes, u64 caller) {
  return reallocate(block, bytes, caller);
}

// A size, as the result of any call.
__device__ __noinline__ void* measure(void* block) {
  return reinterpret_cast<void*>(handle() == nullptr ? 0 : family(handle()).usable_size(block));
}

__device__ __forceinline__ void* extended(usize first, usize second, u64 caller) {
  const usize operand = first & extended_call::greatest_operand;
  switch (first - operand) {
    case extended_call::zeroed:
      return allocate_zeroed(operand, second, caller);
    case extended_call::resized:
      return reallocate(reinterpret_cast<void*>(second), operand, caller);
    case extended_call::measured:
      return measure(reinterpret_cast<void*>(second));
    default:
      return allocate_aligned(second, first, caller);
  }
}

}  // namespace
}  // namespace lanemalloc

// Weak, so that code keeps any of these that it defines for itself. ptx.cpp has the same list.
#define LANEMALLOC_EXPORT extern "C" __host__ __device__ inline __attribute__((used))

// The C library declares some of these for the host alone.
#pragma nv_diag_suppress 20040

LANEMALLOC_EXPORT void* malloc(usize bytes) noexcept {
  const u64 caller = own_caller();
  return lanemalloc_leave(is_recorded_here() ? allocate_tracked(bytes, caller) : allocate(bytes));
}
LANEMALLOC_EXPORT void free(void* block) noexcept {
  const u64 caller = own_caller();
  deallocate(is_recorded_here() ? with_free_noted(block, caller) : block);
  lanemalloc_leave(nullptr);
}

extern "C" __device__ inline __attribute__((used)) void* __cuda_syscall_aligned_malloc(
    usize first, usize second) {
  return lanemalloc_leave(lanemalloc::extended(first, second, own_caller()));
}

LANEMALLOC_EXPORT void* calloc(usize count, usize bytes) noexcept {
  return lanemalloc_leave(lanemalloc::allocate_zeroed(count, bytes, own_caller()));
}

LANEMALLOC_EXPORT void* realloc(void* block, usize bytes) noexcept {
  return lanemalloc_leave(lanemalloc::call_reallocate(block, bytes, own_caller()));
}

LANEMALLOC_EXPORT void* aligned_alloc(usize alignment, usize bytes) noexcept {
  return lanemalloc_leave(lanemalloc::allocate_aligned(alignment, bytes, own_caller()));
}

LANEMALLOC_EXPORT usize malloc_usable_size(void* block) noexcept {
  return reinterpret_cast<usize>(lanemalloc_leave(lanemalloc::measure(block)));
}

#endif
