// The kernels of heap::pack for NVIDIA GPUs. They are a module apart from the maintenance kernel,
// so that a program that never packs does not wait for them to load.
#include <lanemalloc/heap_ref.hpp>

#include "heap/pack_task.hpp"

namespace lanemalloc::detail {
namespace {

struct whole_warp {
  static constexpr u32 width = 32;

  template <class T>
  __device__ static T shuffle(T value, u32 from) {
    return __shfl_sync(~0U, value, static_cast<int>(from));
  }
};

__device__ u64 grid_thread() { return (u64{blockIdx.x} * blockDim.x) + threadIdx.x; }
__device__ u64 grid_threads() { return u64{gridDim.x} * blockDim.x; }

}  // namespace

extern "C" __global__ void lanemalloc_pack_scan(const __grid_constant__ pack_task task) {
  scan_rows<whole_warp, heap_ref>(task, grid_thread(), grid_threads());
}

extern "C" __global__ void lanemalloc_pack_copy(const __grid_constant__ pack_task task) {
  copy_rows(task, grid_thread(), grid_threads());
}

extern "C" __global__ void lanemalloc_pack_free(const __grid_constant__ pack_task task) {
  free_rows<heap_ref>(task, grid_thread(), grid_threads());
}

}  // namespace lanemalloc::detail
