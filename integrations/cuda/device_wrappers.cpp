// The runtime calls that concern CUDA's own heap, wrapped as wrap.hpp describes.

#include <cuda_runtime_api.h>

#include "attach/rendezvous.hpp"
#include "runtime_room.hpp"

using lanemalloc::detail::heap_table;
using lanemalloc::detail::join_process;
using lanemalloc::detail::with_runtime_room;

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

cudaError_t __real_cudaDeviceReset();
cudaError_t __real_cudaDeviceSetLimit(cudaLimit limit, size_t value);
cudaError_t __real_cudaDeviceGetLimit(size_t* value, cudaLimit limit);

// A reset that is not seen here is noticed at the next launch, by the context's id. That is too
// late only for the heap's final reports.
cudaError_t __wrap_cudaDeviceReset() {
  int device = 0;
  const bool has_device = cudaGetDevice(&device) == cudaSuccess;
  heap_table* table = join_process();
  if (has_device && table != nullptr) table->make_final_reports(device);
  const cudaError_t status = __real_cudaDeviceReset();
  if (status == cudaSuccess && has_device && table != nullptr) table->forget(device);
  return status;
}

cudaError_t __wrap_cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  heap_table* table = join_process();
  if (limit != cudaLimitMallocHeapSize || table == nullptr) {
    return with_runtime_room([&] { return __real_cudaDeviceSetLimit(limit, value); });
  }
  int device = 0;
  if (const cudaError_t status = cudaGetDevice(&device); status != cudaSuccess) return status;
  return table->set_nominal_size(device, value) ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t __wrap_cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  const cudaError_t status = __real_cudaDeviceGetLimit(value, limit);
  heap_table* table = join_process();
  int device = 0;
  if (status == cudaSuccess && limit == cudaLimitMallocHeapSize && table != nullptr &&
      cudaGetDevice(&device) == cudaSuccess) {
    *value = table->nominal_size(device).value_or(*value);
  }
  return status;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)
