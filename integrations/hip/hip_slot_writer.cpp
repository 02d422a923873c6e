#include <hip/hip_runtime_api.h>

#include "attach/slot_writer.hpp"

namespace lanemalloc::detail {

slot_write write_slot(const slot& target, void* handle) {
  hipStream_t stream = nullptr;
  hipError_t status = hipStreamCreateWithFlags(&stream, hipStreamNonBlocking);
  if (status == hipSuccess) {
    status = hipMemcpyToSymbolAsync(target.symbol, static_cast<const void*>(&handle), sizeof handle,
                                    0, hipMemcpyHostToDevice, stream);
    if (status == hipSuccess) status = hipStreamSynchronize(stream);
    (void)hipStreamDestroy(stream);
  }
  if (status == hipSuccess) return slot_write::done;
  return status == hipErrorOutOfMemory ? slot_write::lacks_memory : slot_write::impossible;
}

const void* runtime_identity() { return reinterpret_cast<const void*>(&hipStreamCreateWithFlags); }

}  // namespace lanemalloc::detail
