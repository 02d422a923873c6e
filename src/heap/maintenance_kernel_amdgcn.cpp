// The library's kernels for AMD GPUs. They are plain C++, so that they need nothing of HIP.
#include <lanemalloc/base/config.hpp>

// A call needs a stack, which the runtime would have to find when the card may well be full.
#undef LANEMALLOC_OUTLINE
#define LANEMALLOC_OUTLINE __attribute__((always_inline))

#include <lanemalloc/platform/amdgcn.hpp>
#include <lanemalloc/platform/solo.hpp>

#include "heap/maintenance_task.hpp"
#include "heap/pack_task.hpp"

namespace lanemalloc::detail {

// With everything inlined, votes and shuffles would be most of the code. So thread 0 does each
// maintenance task alone, except for a reset, in which no thread waits for another.
struct maintenance_platform : solo<amdgcn_platform> {
  static constexpr bool may_run_in_lockstep = false;
};

using maintenance_heap = malloc_family<maintenance_platform, host_source<maintenance_platform>>;

LANEMALLOC_INLINE u32 grid_thread() {
  return (__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x()) +
         __builtin_amdgcn_workitem_id_x();
}

extern "C" [[clang::amdgpu_kernel, clang::amdgpu_flat_work_group_size(1, 256)]] void
lanemalloc_maintenance(const maintenance_task task) {
  run_maintenance<maintenance_platform>(task, grid_thread(), __builtin_amdgcn_grid_size_x());
}

extern "C" [[clang::amdgpu_kernel, clang::amdgpu_flat_work_group_size(1, 256)]] void
lanemalloc_pack_scan(const pack_task task) {
  scan_rows<single_lane, maintenance_heap>(task, grid_thread(), __builtin_amdgcn_grid_size_x());
}

extern "C" [[clang::amdgpu_kernel, clang::amdgpu_flat_work_group_size(1, 256)]] void
lanemalloc_pack_copy(const pack_task task) {
  copy_rows(task, grid_thread(), __builtin_amdgcn_grid_size_x());
}

// `maintenance_platform` does not allow for lockstep, so one thread in each 64 frees: no wave has
// two of those.
extern "C" [[clang::amdgpu_kernel, clang::amdgpu_flat_work_group_size(1, 256)]] void
lanemalloc_pack_free(const pack_task task) {
  if (grid_thread() % 64 != 0) return;
  free_rows<maintenance_heap>(task, grid_thread() / 64, __builtin_amdgcn_grid_size_x() / 64);
}

}  // namespace lanemalloc::detail
