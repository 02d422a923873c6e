#include <cuda_runtime_api.h>

#include <lanemalloc/device_heap.hpp>

#include "cuda/hooked_driver.hpp"
#include "driver/cuda/context.hpp"

namespace lanemalloc {

heap& device_heap(int device) {
  detail::hook_driver(true);
  // If the runtime has no device to name, starting the first one says why.
  if (device == default_device && !detail::current_cuda_context() &&
      cudaGetDevice(&device) != cudaSuccess) {
    device = 0;
  }
  return detail::shared_heap(device);
}

}  // namespace lanemalloc
