// The platform of the code that is being compiled.
#pragma once

#if defined(__CUDA_ARCH__) || defined(__NVPTX__)
#include <lanemalloc/platform/nvptx.hpp>
#else
#include <lanemalloc/platform/host.hpp>
#endif

namespace lanemalloc::detail {

#if defined(__CUDA_ARCH__) || defined(__NVPTX__)
using native_platform = nvptx_platform;
#else
using native_platform = host_platform;
#endif

}  // namespace lanemalloc::detail
