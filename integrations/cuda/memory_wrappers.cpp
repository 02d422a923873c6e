// The calls that take device memory.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "runtime_room.hpp"
#include "wrap.hpp"

namespace {

template <class Call>
CUresult with_driver_room(Call call) {
  return lanemalloc::detail::with_room(CUDA_ERROR_OUT_OF_MEMORY, call);
}

}  // namespace

#define LANEMALLOC_WRAP(...) \
  LANEMALLOC_WRAP_WITH(lanemalloc::detail::with_runtime_room, cudaError_t, __VA_ARGS__)
#define LANEMALLOC_WRAP_DRIVER(...) LANEMALLOC_WRAP_WITH(with_driver_room, CUresult, __VA_ARGS__)

LANEMALLOC_WRAP(cudaMalloc, (void** memory, size_t bytes), (memory, bytes))
LANEMALLOC_WRAP(cudaMallocManaged, (void** memory, size_t bytes, unsigned flags),
                (memory, bytes, flags))
LANEMALLOC_WRAP(cudaMallocPitch, (void** memory, size_t* pitch, size_t width, size_t height),
                (memory, pitch, width, height))
LANEMALLOC_WRAP(cudaMalloc3D, (cudaPitchedPtr * memory, cudaExtent extent), (memory, extent))
LANEMALLOC_WRAP(cudaMallocArray,
                (cudaArray_t * array, const cudaChannelFormatDesc* format, size_t width,
                 size_t height, unsigned flags),
                (array, format, width, height, flags))
LANEMALLOC_WRAP(cudaMalloc3DArray,
                (cudaArray_t * array, const cudaChannelFormatDesc* format, cudaExtent extent,
                 unsigned flags),
                (array, format, extent, flags))
LANEMALLOC_WRAP(cudaMallocMipmappedArray,
                (cudaMipmappedArray_t * array, const cudaChannelFormatDesc* format,
                 cudaExtent extent, unsigned levels, unsigned flags),
                (array, format, extent, levels, flags))
LANEMALLOC_WRAP_BOTH(cudaMallocAsync, (void** memory, size_t bytes, cudaStream_t stream),
                     (memory, bytes, stream))
LANEMALLOC_WRAP_BOTH(cudaMallocFromPoolAsync,
                     (void** memory, size_t bytes, cudaMemPool_t pool, cudaStream_t stream),
                     (memory, bytes, pool, stream))

// A graph takes its kernels' stacks and its own allocations in these, or else at its launch.
LANEMALLOC_WRAP(cudaGraphInstantiate,
                (cudaGraphExec_t * made, cudaGraph_t graph, unsigned long long flags),
                (made, graph, flags))
LANEMALLOC_WRAP(cudaGraphInstantiateWithFlags,
                (cudaGraphExec_t * made, cudaGraph_t graph, unsigned long long flags),
                (made, graph, flags))
LANEMALLOC_WRAP_BOTH(cudaGraphInstantiateWithParams,
                     (cudaGraphExec_t * made, cudaGraph_t graph, cudaGraphInstantiateParams* how),
                     (made, graph, how))
LANEMALLOC_WRAP_BOTH(cudaGraphUpload, (cudaGraphExec_t graph, cudaStream_t stream), (graph, stream))

LANEMALLOC_WRAP_DRIVER(cuMemAlloc_v2, (CUdeviceptr * memory, size_t bytes), (memory, bytes))
LANEMALLOC_WRAP_DRIVER(cuMemAllocPitch_v2,
                       (CUdeviceptr * memory, size_t* pitch, size_t width, size_t height,
                        unsigned element_bytes),
                       (memory, pitch, width, height, element_bytes))
LANEMALLOC_WRAP_DRIVER(cuMemAllocAsync, (CUdeviceptr * memory, size_t bytes, CUstream stream),
                       (memory, bytes, stream))
LANEMALLOC_WRAP_DRIVER(cuMemAllocAsync_ptsz, (CUdeviceptr * memory, size_t bytes, CUstream stream),
                       (memory, bytes, stream))
LANEMALLOC_WRAP_DRIVER(cuMemCreate,
                       (CUmemGenericAllocationHandle * memory, size_t bytes,
                        const CUmemAllocationProp* properties, unsigned long long flags),
                       (memory, bytes, properties, flags))
