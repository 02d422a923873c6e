#include "driver/hsa/fake_hip.hpp"

#include <hip/hip_runtime_api.h>

#include <cstdio>

#include "driver/hsa/hip.hpp"
#include "support/counterpart.hpp"

namespace lanemalloc::test {

// This holds driver/hsa/hip.hpp to HIP's header.
template <>
struct counterpart<hipStream_t> : std::type_identity<void*> {};
#define LANEMALLOC_COMPARE(member, exported, result, ...) \
  static_assert(std::is_same_v<counterpart_t<decltype(exported)>, result(__VA_ARGS__)>);
LANEMALLOC_HIP_FUNCTIONS(LANEMALLOC_COMPARE)
static_assert(hipSuccess == 0 && hipStreamCaptureStatusNone == 0);

}  // namespace lanemalloc::test

namespace fake_hip {
namespace {

hipError_t wait(const char* call, void* stream) {
  if (now().on_wait) now().on_wait(call, now().current, stream);
  return now().has_faulted ? hipErrorLaunchFailure : hipSuccess;
}

}  // namespace

state& now() {
  static state current;
  return current;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): HIP's are not in our style
extern "C" {

const char* hipGetErrorName(hipError_t /*error*/) { return "hipErrorLaunchFailure"; }

hipError_t hipGetDeviceCount(int* count) {
  *count = static_cast<int>(now().pci_buses.size());
  return *count == 0 ? hipErrorNoDevice : hipSuccess;
}

hipError_t hipGetDevice(int* device) {
  *device = now().current;
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  now().current = device;
  return hipSuccess;
}

hipError_t hipDeviceGetPCIBusId(char* address, int room, int device) {
  std::snprintf(address, room, "0001:%02x:03.0", now().pci_buses.at(device));
  return hipSuccess;
}

hipError_t hipDeviceSynchronize() { return wait(__func__, nullptr); }
hipError_t hipStreamSynchronize(hipStream_t stream) { return wait(__func__, stream); }

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  const bool is_captured = stream != nullptr && stream == now().captured_stream;
  *status = is_captured ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
  return hipSuccess;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace fake_hip
