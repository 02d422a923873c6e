// `lanemalloc flags --for openmp`, `--for openmp-gcc` and `--for openacc-gcc`.
#pragma once

#include "flags.hpp"
#include "toolchain/toolchain.hpp"

namespace lanemalloc::detail {

// The options name objects for the device, which these put in the cache unless they are there.
tools::words openmp_clang_flags(const flags_request& request);
tools::words openmp_gcc_flags(const flags_request& request);
tools::words openacc_gcc_flags(const flags_request& request);

}  // namespace lanemalloc::detail
