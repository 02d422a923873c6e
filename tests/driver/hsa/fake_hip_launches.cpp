#include "driver/hsa/fake_hip_launches.hpp"

#include <cstring>

#include "driver/hsa/fake_hip.hpp"

struct ihipStream_t {  // NOLINT(readability-identifier-naming): HIP's name
  int device;
};

namespace fake_hip {
namespace {

hipError_t run_in(hipStream_t stream) {
  launches().kernel(stream == nullptr ? now().current : stream->device);
  return hipSuccess;
}

}  // namespace

launch_state& launches() {
  static launch_state current;
  return current;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
extern "C" {

hipError_t hipPeekAtLastError() { return launches().last_error; }
hipError_t hipGetLastError() { return std::exchange(launches().last_error, hipSuccess); }
hipError_t hipDeviceReset() { return hipSuccess; }

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  std::swap(*mode, launches().mode);
  return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) {
  *stream = new ihipStream_t{now().current};
  ++launches().open_streams;
  return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  delete stream;
  --launches().open_streams;
  return hipSuccess;
}

int hipGetStreamDeviceId(hipStream_t stream) { return stream->device; }

hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* from, size_t, size_t,
                                  hipMemcpyKind, hipStream_t) {
  launch_state& state = launches();
  if (state.is_capturing && state.mode != hipStreamCaptureModeRelaxed) {
    return state.last_error = hipErrorStreamCaptureUnsupported;
  }
  if (state.write_outcome != hipSuccess) return state.last_error = state.write_outcome;
  state.variables[{now().current, symbol}] = *static_cast<void* const*>(from);
  ++state.writes;
  return hipSuccess;
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind, hipStream_t) {
  launches().copied.insert({to, from});
  if (bytes != 0) std::memcpy(to, from, bytes);
  return hipSuccess;
}
hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  return hipMemcpyAsync(to, from, bytes, kind, nullptr);
}
hipError_t hipMalloc(void** memory, size_t bytes) {
  *memory = nullptr;
  return launches().has_room(bytes) ? hipSuccess : launches().last_error = hipErrorOutOfMemory;
}
hipError_t hipMemset(void*, int, size_t) { return hipErrorInvalidValue; }

hipError_t hipLaunchKernel(const void*, dim3, dim3, void**, size_t, hipStream_t stream) {
  return run_in(stream);
}
hipError_t hipLaunchCooperativeKernel(const void*, dim3, dim3, void**, unsigned,
                                      hipStream_t stream) {
  return run_in(stream);
}
hipError_t hipExtLaunchKernel(const void*, dim3, dim3, void**, size_t, hipStream_t stream,
                              hipEvent_t, hipEvent_t, int) {
  return run_in(stream);
}
hipError_t hipGraphLaunch(hipGraphExec_t, hipStream_t stream) { return run_in(stream); }
hipError_t hipLaunchByPtr(const void*) { return run_in(nullptr); }
hipError_t hipExtLaunchMultiKernelMultiDevice(hipLaunchParams* each, int count, unsigned) {
  for (int at = 0; at < count; ++at) (void)run_in(each[at].stream);
  return hipSuccess;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-named-parameter)

}  // namespace fake_hip
