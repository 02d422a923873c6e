// Calls of CUDA's runtime that the heap makes room for.
#pragma once

#include <cuda_runtime_api.h>

#include "attach/make_room.hpp"

namespace lanemalloc::detail {

// A failure that is mended leaves nothing for cudaGetLastError, unless an error was waiting there.
template <class Call>
cudaError_t with_runtime_room(Call call) {
  const bool had_error = cudaPeekAtLastError() != cudaSuccess;
  return with_room(cudaErrorMemoryAllocation, call, [had_error] {
    if (!had_error) cudaGetLastError();
  });
}

}  // namespace lanemalloc::detail
