// Controls a stand-in for CUDA's runtime, which sits on the stand-in for the driver. Its kernels
// are the addresses of device variables, and a launch reads the variable in the current context.
#pragma once

#include <cuda_runtime_api.h>

namespace mock_runtime {

// What the calling thread's latest launch read.
void* last_value_read();

int symbol_writes();
// Makes writes to `symbol` fail with `status`, until that is cudaSuccess again.
void fail_writes(const void* symbol, cudaError_t status);
void set_last_error(cudaError_t status);

// Inline, so that the call is made, and wrapped, in the caller's binary.
static inline void* launch(const void* symbol) {
  cudaLaunchKernel(symbol, dim3(), dim3(), nullptr, 0, nullptr);
  return last_value_read();
}

}  // namespace mock_runtime
