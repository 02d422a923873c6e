// The calls that take device memory, for which the heap makes room.

#include "preload/driver_room.hpp"
#include "preload/hooks.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LANEMALLOC_MEMORY_HOOK(name, parameters, arguments) \
  extern "C" CUresult name parameters { return LANEMALLOC_WITH_ROOM(name) arguments; }

#define LANEMALLOC_MEMORY_HOOKS(name, parameters, arguments) \
  LANEMALLOC_MEMORY_HOOK(name, parameters, arguments)        \
  LANEMALLOC_MEMORY_HOOK(name##_ptsz, parameters, arguments)
// NOLINTEND(bugprone-macro-parentheses)

LANEMALLOC_MEMORY_HOOK(cuMemAlloc_v2, (CUdeviceptr * memory, size_t bytes), (memory, bytes))
LANEMALLOC_MEMORY_HOOK(cuMemAllocManaged, (CUdeviceptr * memory, size_t bytes, unsigned flags),
                       (memory, bytes, flags))
LANEMALLOC_MEMORY_HOOK(cuMemAllocPitch_v2,
                       (CUdeviceptr * memory, size_t* pitch, size_t width, size_t height,
                        unsigned element_bytes),
                       (memory, pitch, width, height, element_bytes))
LANEMALLOC_MEMORY_HOOKS(cuMemAllocAsync, (CUdeviceptr * memory, size_t bytes, CUstream stream),
                        (memory, bytes, stream))
LANEMALLOC_MEMORY_HOOKS(cuMemAllocFromPoolAsync,
                        (CUdeviceptr * memory, size_t bytes, CUmemoryPool pool, CUstream stream),
                        (memory, bytes, pool, stream))
LANEMALLOC_MEMORY_HOOK(cuMemCreate,
                       (CUmemGenericAllocationHandle * memory, size_t bytes,
                        const CUmemAllocationProp* properties, unsigned long long flags),
                       (memory, bytes, properties, flags))
LANEMALLOC_MEMORY_HOOK(cuArrayCreate_v2, (CUarray * array, const CUDA_ARRAY_DESCRIPTOR* shape),
                       (array, shape))
LANEMALLOC_MEMORY_HOOK(cuArray3DCreate_v2, (CUarray * array, const CUDA_ARRAY3D_DESCRIPTOR* shape),
                       (array, shape))
LANEMALLOC_MEMORY_HOOK(cuMipmappedArrayCreate,
                       (CUmipmappedArray * array, const CUDA_ARRAY3D_DESCRIPTOR* shape,
                        unsigned levels),
                       (array, shape, levels))

// A graph takes its kernels' stacks and its own allocations in these, or else at its launch.
LANEMALLOC_MEMORY_HOOK(cuGraphInstantiateWithFlags,
                       (CUgraphExec * made, CUgraph graph, unsigned long long flags),
                       (made, graph, flags))
LANEMALLOC_MEMORY_HOOKS(cuGraphInstantiateWithParams,
                        (CUgraphExec * made, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS* how),
                        (made, graph, how))
LANEMALLOC_MEMORY_HOOKS(cuGraphUpload, (CUgraphExec graph, CUstream stream), (graph, stream))
