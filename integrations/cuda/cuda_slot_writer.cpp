#include <cuda_runtime_api.h>

#include "attach/slot_writer.hpp"

namespace lanemalloc::detail {

slot_write write_slot(const slot& target, void* handle) {
  cudaStream_t stream = nullptr;
  cudaError_t status = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  if (status == cudaSuccess) {
    status = cudaMemcpyToSymbolAsync(target.symbol, static_cast<const void*>(&handle),
                                     sizeof handle, 0, cudaMemcpyHostToDevice, stream);
    if (status == cudaSuccess) status = cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
  }
  if (status == cudaSuccess) return slot_write::done;
  return status == cudaErrorMemoryAllocation ? slot_write::lacks_memory : slot_write::impossible;
}

const void* runtime_identity() { return reinterpret_cast<const void*>(&cudaMemcpyToSymbolAsync); }

}  // namespace lanemalloc::detail
