// All that differs between targets: the entry point, and a thread's place in the grid.
#include <lanemalloc/program.h>

#include <lanemalloc/platform/cpu_thread.hpp>

#include "runtime.hpp"

namespace program = lanemalloc::detail::standalone;

#ifdef LANEMALLOC_NVPTX

extern "C" [[clang::nvptx_kernel]] void lanemalloc_enter(const program::program_start* start,
                                                         program::phase now) {
  program::enter(*start, now);
}

#define LANEMALLOC_PLACE(special, member)                       \
  {static_cast<unsigned>(__nvvm_read_ptx_sreg_##special##_x()), \
   static_cast<unsigned>(__nvvm_read_ptx_sreg_##special##_y()), \
   static_cast<unsigned>(__nvvm_read_ptx_sreg_##special##_z())}

// Not `bar.sync`, which the lanes of a wave must reach together.
void lanemalloc_sync_block() { asm volatile("barrier.sync 0;" : : : "memory"); }

void program::leave_thread() {
  asm volatile("exit;" : : : "memory");
  __builtin_unreachable();
}

#elif defined(LANEMALLOC_AMDGCN)

extern "C" [[clang::amdgpu_kernel]] void lanemalloc_enter(const program::program_start* start,
                                                          program::phase now) {
  program::enter(*start, now);
}

#define LANEMALLOC_AMD_thread_index(axis) __builtin_amdgcn_workitem_id_##axis()
#define LANEMALLOC_AMD_block_index(axis) __builtin_amdgcn_workgroup_id_##axis()
#define LANEMALLOC_AMD_block_size(axis) __builtin_amdgcn_workgroup_size_##axis()
// HSA counts a grid in threads.
#define LANEMALLOC_AMD_grid_size(axis) \
  (__builtin_amdgcn_grid_size_##axis() / LANEMALLOC_AMD_block_size(axis))
#define LANEMALLOC_PLACE(special, member) \
  {LANEMALLOC_AMD_##member(x), LANEMALLOC_AMD_##member(y), LANEMALLOC_AMD_##member(z)}

void lanemalloc_sync_block() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

void program::leave_thread() { __builtin_amdgcn_endpgm(); }

#else

namespace {
thread_local const lanemalloc::detail::cpu_thread* self;
}

extern "C" void lanemalloc_enter(const program::program_start* start, program::phase now,
                                 const lanemalloc::detail::cpu_thread* thread) {
  self = thread;
  program::enter(*start, now);
}

#define LANEMALLOC_PLACE(special, member) {self->member[0], self->member[1], self->member[2]}

void lanemalloc::detail::rest_thread(u32 ns) { self->rest(ns); }
lanemalloc::detail::u64 lanemalloc::detail::steady_nanoseconds() { return self->nanoseconds(); }
void lanemalloc_sync_block() { self->sync_block(); }

void program::leave_thread() {
  self->leave();
  __builtin_unreachable();
}

#endif

void program::leave_unless(bool stay, void (*last_task)(void*), void* data) {
#ifdef LANEMALLOC_AMDGCN
  // If the compiler knew that the task does not return, it could run the other lanes' exit first.
  asm volatile("" : "+v"(last_task));
#endif
  if (stay) last_task(data);
  leave_thread();
}

lanemalloc_xyz lanemalloc_thread_index() { return LANEMALLOC_PLACE(tid, thread_index); }
lanemalloc_xyz lanemalloc_block_index() { return LANEMALLOC_PLACE(ctaid, block_index); }
lanemalloc_xyz lanemalloc_block_size() { return LANEMALLOC_PLACE(ntid, block_size); }
lanemalloc_xyz lanemalloc_grid_size() { return LANEMALLOC_PLACE(nctaid, grid_size); }

namespace {

size_t volume(lanemalloc_xyz size) { return size_t{size.x} * size.y * size.z; }

size_t rank_of(lanemalloc_xyz index, lanemalloc_xyz size) {
  return (((size_t{index.z} * size.y) + index.y) * size.x) + index.x;
}

}  // namespace

size_t lanemalloc_thread_rank() {
  return (rank_of(lanemalloc_block_index(), lanemalloc_grid_size()) *
          volume(lanemalloc_block_size())) +
         rank_of(lanemalloc_thread_index(), lanemalloc_block_size());
}

size_t lanemalloc_thread_count() {
  return volume(lanemalloc_grid_size()) * volume(lanemalloc_block_size());
}
