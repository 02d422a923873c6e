// The maintenance kernel for AMD GPUs. It is plain C++, so that it needs nothing of HIP.
#include <lanemalloc/base/config.hpp>

// A call needs a stack, which the runtime would have to find when the card may well be full.
#undef LANEMALLOC_OUTLINE
#define LANEMALLOC_OUTLINE LANEMALLOC_ALWAYS_INLINE

#include <lanemalloc/platform/amdgcn.hpp>
#include <lanemalloc/platform/solo.hpp>

#include "heap/maintenance_task.hpp"

namespace lanemalloc::detail {

// With everything inlined, votes and shuffles would be most of the code. So thread 0 does each
// maintenance task alone, except for a reset, in which no thread waits for another.
struct maintenance_platform : solo<amdgcn_platform> {
  using whole = maintenance_platform;
  static constexpr bool may_run_in_lockstep = false;
};

extern "C" [[clang::amdgpu_kernel, clang::amdgpu_flat_work_group_size(1, 256)]] void
lanemalloc_maintenance(const maintenance_task task) {
  const u32 first = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x();
  run_maintenance<maintenance_platform>(task, first + __builtin_amdgcn_workitem_id_x(),
                                        __builtin_amdgcn_grid_size_x());
}

}  // namespace lanemalloc::detail
