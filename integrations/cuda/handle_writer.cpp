#include "cuda/handle_writer.hpp"

#include "relink/driver_call.hpp"

namespace lanemalloc::detail {
namespace {

// A stream of its own keeps a copy out of any capture, and out of the queue of any kernel.
template <class Copy>
CUresult copy_privately(Copy copy) {
  CUstream stream = nullptr;
  CUresult status = LANEMALLOC_DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING);
  if (status != CUDA_SUCCESS) return status;
  status = copy(stream);
  if (status == CUDA_SUCCESS) status = LANEMALLOC_DRIVER(cuStreamSynchronize)(stream);
  LANEMALLOC_DRIVER(cuStreamDestroy)(stream);
  return status;
}

CUresult write_word(CUdeviceptr to, void* handle) {
  return copy_privately([&](CUstream stream) {
    return LANEMALLOC_DRIVER(cuMemcpyHtoDAsync)(to, static_cast<const void*>(&handle),
                                                sizeof handle, stream);
  });
}

CUresult find_variable(CUdeviceptr& address, code_handle code, const char* name,
                       std::size_t* bytes = nullptr) {
  if (const auto* library = std::get_if<CUlibrary>(&code)) {
    return LANEMALLOC_DRIVER(cuLibraryGetGlobal)(&address, bytes, *library, name);
  }
  return LANEMALLOC_DRIVER(cuModuleGetGlobal)(&address, bytes, std::get<CUmodule>(code), name);
}

}  // namespace

CUresult write_handle(code_handle code, std::span<const handle_variable> variables, void* handle) {
  for (const handle_variable& each : variables) {
    CUdeviceptr address = 0;
    CUresult status = find_variable(address, code, each.name.c_str());
    // The variable is in the code for another GPU, or a linker has dropped it as unused.
    if (status == CUDA_ERROR_NOT_FOUND || status == CUDA_ERROR_NO_BINARY_FOR_GPU) continue;
    if (status == CUDA_SUCCESS) status = write_word(address, handle);
    if (status != CUDA_SUCCESS) return status;
  }
  return CUDA_SUCCESS;
}

std::string read_variable(code_handle code, const char* name) {
  CUdeviceptr address = 0;
  std::size_t size = 0;
  if (find_variable(address, code, name, &size) != CUDA_SUCCESS) return {};
  std::string bytes(size, '\0');
  const CUresult status = copy_privately([&](CUstream stream) {
    return LANEMALLOC_DRIVER(cuMemcpyDtoHAsync)(bytes.data(), address, size, stream);
  });
  return status == CUDA_SUCCESS ? bytes : std::string();
}

}  // namespace lanemalloc::detail
