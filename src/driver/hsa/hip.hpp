// Living beside HIP, whose queues HSA cannot see. HIP is never loaded here: where the program has
// not loaded it, there is no current device and nothing to wait for.
#pragma once

#include <optional>

#include "driver/hsa/gpu.hpp"

namespace lanemalloc::detail::hsa {

// X(member, exported symbol, result, parameters)
#define LANEMALLOC_HIP_FUNCTIONS(X)                          \
  X(error_name, hipGetErrorName, const char*, int)           \
  X(device_count, hipGetDeviceCount, int, int*)              \
  X(get_device, hipGetDevice, int, int*)                     \
  X(set_device, hipSetDevice, int, int)                      \
  X(pci_address, hipDeviceGetPCIBusId, int, char*, int, int) \
  X(synchronize_device, hipDeviceSynchronize, int, void)     \
  X(synchronize_stream, hipStreamSynchronize, int, void*)    \
  X(is_capturing, hipStreamIsCapturing, int, void*, int*)

// These two give an `amd_device`, and throw `lanemalloc::error` if they cannot tell which.
// HIP_VISIBLE_DEVICES makes HIP's ordinals differ from the runtime's.
int device_of_hip(int hip_ordinal);
std::optional<int> current_hip_device();

// Waits for every HIP stream of that GPU.
void wait_for_hip(const gpu& device) noexcept;
// `stream` is a hipStream_t. Throws if it is being captured.
void wait_for_hip_stream(const gpu& device, void* stream);

}  // namespace lanemalloc::detail::hsa
