// The maintenance kernel for NVIDIA GPUs, which is embedded in the library.
#include <lanemalloc/platform/native.hpp>

#include "heap/maintenance_task.hpp"

extern "C" __global__ void lanemalloc_maintenance(
    const __grid_constant__ lanemalloc::detail::maintenance_task task) {
  lanemalloc::detail::run_maintenance<lanemalloc::detail::native_platform>(
      task, (blockIdx.x * blockDim.x) + threadIdx.x, gridDim.x * blockDim.x);
}
