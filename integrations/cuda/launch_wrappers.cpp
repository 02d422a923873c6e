// The runtime calls after which a kernel may run.

#include <cuda_runtime_api.h>

#include "attach.hpp"
#include "driver/cuda/context.hpp"
#include "runtime_room.hpp"
#include "wrap.hpp"

namespace {

template <class Call>
cudaError_t as_launch(Call call) {
  lanemalloc::detail::attach_before_launch();
  return lanemalloc::detail::with_runtime_room(call);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)

#define LANEMALLOC_WRAP(...) LANEMALLOC_WRAP_WITH(as_launch, cudaError_t, __VA_ARGS__)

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
