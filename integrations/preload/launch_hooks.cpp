// The calls after which a kernel may run.

#include "preload/attachments.hpp"
#include "preload/driver_room.hpp"
#include "preload/hooks.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LANEMALLOC_HOOK(name, on_stream, parameters, arguments) \
  extern "C" CUresult name parameters {                         \
    lanemalloc::detail::attach_before_launch(on_stream);        \
    return LANEMALLOC_WITH_ROOM(name) arguments;                \
  }

#define LANEMALLOC_HOOK_BOTH(name, on_stream, parameters, arguments) \
  LANEMALLOC_HOOK(name, on_stream, parameters, arguments)            \
  LANEMALLOC_HOOK(name##_ptsz, on_stream, parameters, arguments)
// NOLINTEND(bugprone-macro-parentheses)

LANEMALLOC_HOOK_BOTH(cuLaunchKernel, stream,
                     (CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      CUstream stream, void** arguments, void** extra),
                     (kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                      stream, arguments, extra))

LANEMALLOC_HOOK_BOTH(cuLaunchCooperativeKernel, stream,
                     (CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      CUstream stream, void** arguments),
                     (kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                      stream, arguments))

LANEMALLOC_HOOK_BOTH(cuLaunchKernelEx, config == nullptr ? nullptr : config->hStream,
                     (const CUlaunchConfig* config, CUfunction kernel, void** arguments,
                      void** extra),
                     (config, kernel, arguments, extra))

LANEMALLOC_HOOK_BOTH(cuGraphLaunch, stream, (CUgraphExec graph, CUstream stream), (graph, stream))

// The node runs in the context that is current now, wherever the graph is launched.
LANEMALLOC_HOOK(cuGraphAddKernelNode_v2, nullptr,
                (CUgraphNode * node, CUgraph graph, const CUgraphNode* dependencies,
                 size_t dependency_count, const CUDA_KERNEL_NODE_PARAMS* launch),
                (node, graph, dependencies, dependency_count, launch))
