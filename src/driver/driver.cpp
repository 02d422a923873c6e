#include "driver/driver.hpp"

#include <lanemalloc/heap.hpp>
#include <string>

namespace lanemalloc::detail {

std::unique_ptr<driver> open_driver(int device) {
  if (device == host_device) return open_host_driver();
  if (device < 0 && device != default_device) {
    throw error("lanemalloc: " + std::to_string(device) +
                " is not a device; give a CUDA ordinal, default_device or host_device");
  }
  std::unique_ptr<driver> gpu = open_cuda_driver(device);
  return gpu ? std::move(gpu) : open_host_driver();
}

}  // namespace lanemalloc::detail
