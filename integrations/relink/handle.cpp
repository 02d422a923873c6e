#include "relink/handle.hpp"

#include "relink/driver_call.hpp"

namespace lanemalloc::detail {
namespace {

constexpr const char* variable = "lanemalloc_relinked_handle";  // in allocator.cu

// A stream of its own keeps the write out of any capture, and out of the queue of any kernel.
void write(CUdeviceptr to, void* handle) {
  CUstream stream = nullptr;
  LANEMALLOC_CHECKED(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  CUresult status = LANEMALLOC_DRIVER(cuMemcpyHtoDAsync)(to, static_cast<const void*>(&handle),
                                                         sizeof handle, stream);
  if (status == CUDA_SUCCESS) status = LANEMALLOC_DRIVER(cuStreamSynchronize)(stream);
  LANEMALLOC_DRIVER(cuStreamDestroy)(stream);
  cuda::check(status, "cuMemcpyHtoDAsync");
}

template <class Find, class Code>
void give(Find find, const char* call, Code code, void* handle) {
  CUdeviceptr address = 0;
  const CUresult status = find(&address, nullptr, code, variable);
  if (status == CUDA_ERROR_NOT_FOUND) return;
  cuda::check(status, call);
  write(address, handle);
}

}  // namespace

void give_handle(CUmodule code, void* handle) {
  give(LANEMALLOC_DRIVER(cuModuleGetGlobal), "cuModuleGetGlobal", code, handle);
}

void give_handle(CUlibrary code, void* handle) {
  give(LANEMALLOC_DRIVER(cuLibraryGetGlobal), "cuLibraryGetGlobal", code, handle);
}

}  // namespace lanemalloc::detail
