#include "integrations/cuda/mock/runtime.hpp"

#include <cuda.h>

#include <map>
#include <mutex>
#include <utility>

#include "support/fake_cuda/control.hpp"

namespace mock_runtime {
namespace {

struct runtime_state {
  std::mutex mutex;
  std::map<std::pair<unsigned long long, const void*>, void*> variables;
  std::map<const void*, cudaError_t> write_results;
  int writes = 0;
};

// Never destroyed, since tests launch from exit handlers.
runtime_state& state() {
  static auto* const instance = new runtime_state;
  return *instance;
}

thread_local int chosen_device = 0;
thread_local cudaError_t last_error = cudaSuccess;
thread_local void* value_read = nullptr;
int stream_object;

cudaError_t fail(cudaError_t status) { return last_error = status; }

// Like the real runtime, makes the primary context when there is no live one.
unsigned long long context_id() {
  CUcontext context = nullptr;
  unsigned long long id = 0;
  cuCtxGetCurrent(&context);
  if (context != nullptr && cuCtxGetId(context, &id) == CUDA_SUCCESS) return id;
  fake_cuda::enter_primary_context(chosen_device);
  cuCtxGetCurrent(&context);
  cuCtxGetId(context, &id);
  return id;
}

}  // namespace

void* last_value_read() { return value_read; }

int symbol_writes() {
  const std::scoped_lock lock(state().mutex);
  return state().writes;
}

void fail_writes(const void* symbol, cudaError_t status) {
  const std::scoped_lock lock(state().mutex);
  state().write_results[symbol] = status;
}

void set_last_error(cudaError_t status) { last_error = status; }

// The parameters keep this project's names, not those of CUDA's header.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaPeekAtLastError() { return last_error; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char* cudaGetErrorString(cudaError_t) { return "an error"; }

cudaError_t cudaGetDevice(int* device) {
  *device = chosen_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  chosen_device = device;
  fake_cuda::enter_primary_context(device);
  return cudaSuccess;
}

cudaError_t cudaFree(void*) {
  context_id();
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  context_id();
  const CUresult status = cuMemAlloc(reinterpret_cast<CUdeviceptr*>(memory), bytes);
  return status == CUDA_SUCCESS ? cudaSuccess : fail(cudaErrorMemoryAllocation);
}

cudaError_t cudaDeviceReset() {
  context_id();
  fake_cuda::reset_current_context();
  return cudaSuccess;
}

cudaError_t cudaDeviceSetLimit(cudaLimit, size_t) { return fail(cudaErrorUnsupportedLimit); }

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit) {
  *value = 8 << 20;
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  cuThreadExchangeStreamCaptureMode(reinterpret_cast<CUstreamCaptureMode*>(mode));
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  if (flags != cudaStreamNonBlocking) return fail(cudaErrorInvalidValue);
  *stream = reinterpret_cast<cudaStream_t>(&stream_object);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }

// Refuses any write that could spoil a capture.
cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t, size_t,
                                    cudaMemcpyKind, cudaStream_t stream) {
  if (stream == nullptr || fake_cuda::capture_mode_is_default()) {
    return fail(cudaErrorStreamCaptureUnsupported);
  }
  const std::scoped_lock lock(state().mutex);
  if (const cudaError_t status = state().write_results[symbol]) return fail(status);
  ++state().writes;
  state().variables[{context_id(), symbol}] = *static_cast<void* const*>(from);
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* symbol, dim3, dim3, void**, size_t, cudaStream_t) {
  const std::scoped_lock lock(state().mutex);
  value_read = state().variables[{context_id(), symbol}];
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace mock_runtime
