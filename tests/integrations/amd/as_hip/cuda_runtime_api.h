// What the tests call in CUDA's runtime, in terms of HIP's.
#pragma once

#include <hip/hip_runtime.h>

#include <lanemalloc/platform/native.hpp>

#include "driver/hsa/gpu.hpp"
#include "support/gpu.hpp"

#define cudaError_t hipError_t
#define cudaStream_t hipStream_t
#define cudaFuncAttributes hipFuncAttributes
#define cudaSuccess hipSuccess
#define cudaGetErrorName hipGetErrorName
#define cudaGetLastError hipGetLastError
#define cudaDeviceSynchronize hipDeviceSynchronize
#define cudaStreamSynchronize hipStreamSynchronize
#define cudaMalloc hipMalloc
#define cudaMallocManaged hipMallocManaged
#define cudaFree hipFree
#define cudaMemset hipMemset
#define cudaMemcpyToSymbol hipMemcpyToSymbol
#define cudaMemcpyFromSymbol hipMemcpyFromSymbol
#define cudaFuncGetAttributes(attributes, kernel) \
  hipFuncGetAttributes(attributes, reinterpret_cast<const void*>(kernel))
#define cudaHostAllocMapped (hipHostMallocMapped | hipHostMallocCoherent)
#define cudaHostAlloc hipHostMalloc
#define cudaMallocHost(memory, bytes) hipHostMalloc(memory, bytes, hipHostMallocCoherent)
#define cudaHostGetDevicePointer hipHostGetDevicePointer
#define cudaFreeHost hipHostFree
#define __nanosleep lanemalloc::detail::native_platform::pause

// HIP does not know a heap's memory. The tests copy only from the device, once it is idle.
enum cudaMemcpyKind { cudaMemcpyDeviceToHost };
inline hipError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/) {
  static const auto gpu = lanemalloc::detail::hsa::open_gpu(lanemalloc::test::first_gpu);
  gpu.copy_from_device(to, reinterpret_cast<lanemalloc::detail::device_address>(from), bytes);
  return hipSuccess;
}
