// The runtime calls after which a kernel may run. The linker's --wrap=NAME sends this binary's
// calls of NAME to __wrap_NAME, and gives the original as __real_NAME. The list is in
// wrapped_functions.cmake.

#include <cuda_runtime_api.h>

#include "attach.hpp"
#include "driver/cuda/context.hpp"
#include "runtime_room.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)

// The original is weak because not every version of CUDA has it. Where it is missing, so are calls.
#define LANEMALLOC_WRAP(name, parameters, arguments)                                            \
  extern "C" __attribute__((weak, visibility("default"))) cudaError_t __real_##name parameters; \
  extern "C" cudaError_t __wrap_##name parameters {                                             \
    lanemalloc::detail::attach_before_launch();                                                 \
    return lanemalloc::detail::with_runtime_room([&] { return __real_##name arguments; });      \
  }

// Code built with --default-stream per-thread calls NAME_ptsz.
#define LANEMALLOC_WRAP_BOTH(name, parameters, arguments) \
  LANEMALLOC_WRAP(name, parameters, arguments)            \
  LANEMALLOC_WRAP(name##_ptsz, parameters, arguments)

#define LANEMALLOC_WRAP_GRID_LAUNCH(name)                                            \
  LANEMALLOC_WRAP_BOTH(name,                                                         \
                       (const void* kernel, dim3 grid, dim3 block, void** arguments, \
                        size_t shared_bytes, cudaStream_t stream),                   \
                       (kernel, grid, block, arguments, shared_bytes, stream))

// <<<>>> becomes the first of these in CUDA 12, and the second in CUDA 13.
LANEMALLOC_WRAP_GRID_LAUNCH(cudaLaunchKernel)
LANEMALLOC_WRAP_GRID_LAUNCH(__cudaLaunchKernel)
LANEMALLOC_WRAP_GRID_LAUNCH(cudaLaunchCooperativeKernel)
LANEMALLOC_WRAP_BOTH(cudaLaunchKernelExC,
                     (const cudaLaunchConfig_t* config, const void* kernel, void** arguments),
                     (config, kernel, arguments))
LANEMALLOC_WRAP_BOTH(cudaGraphLaunch, (cudaGraphExec_t graph, cudaStream_t stream), (graph, stream))

// The node runs on the device that is current now, whichever device or binary launches the graph.
LANEMALLOC_WRAP(cudaGraphAddKernelNode,
                (cudaGraphNode_t * node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                 size_t dependency_count, const cudaKernelNodeParams* launch),
                (node, graph, dependencies, dependency_count, launch))

// These two hand a kernel to the driver API, whose launches are not seen.
LANEMALLOC_WRAP(cudaGetFuncBySymbol, (cudaFunction_t * function, const void* kernel),
                (function, kernel))

extern "C" __attribute__((weak, visibility("default"))) cudaError_t
__real_cudaGetKernel(cudaKernel_t* handle, const void* kernel);

// A kernel handle belongs to no context, so asking for one is no reason to make one.
extern "C" cudaError_t __wrap_cudaGetKernel(cudaKernel_t* handle, const void* kernel) {
  const cudaError_t status = __real_cudaGetKernel(handle, kernel);
  if (lanemalloc::detail::current_cuda_context()) lanemalloc::detail::attach_before_launch();
  return status;
}

// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
