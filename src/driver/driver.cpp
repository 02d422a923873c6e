#include "driver/driver.hpp"

#include <lanemalloc/heap.hpp>
#include <string>

#include "driver/cuda/context.hpp"
#include "driver/hsa/hip.hpp"

namespace lanemalloc::detail {

static_assert(first_amd_device == amd_device(0));

std::unique_ptr<driver> open_driver(int device) {
  if (device == host_device) return open_host_driver();
  if (device < 0 && device != default_device) {
    throw error(
        "lanemalloc: " + std::to_string(device) +
        " is not a device; give a CUDA ordinal, an amd_device, default_device or host_device");
  }
  // An AMD GPU is the default only under HIP: a program that merely has one may want CPU threads.
  if (device == default_device && !current_cuda_context()) {
    device = hsa::current_hip_device().value_or(default_device);
  }
  if (is_amd_device(device)) return open_hsa_driver(device);
  std::unique_ptr<driver> gpu = open_cuda_driver(device);
  return gpu ? std::move(gpu) : open_host_driver();
}

}  // namespace lanemalloc::detail
