#include "diagnostics/trace.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

namespace lanemalloc::detail {

#ifdef NVTX_VERSION
trace_range::trace_range(const char* name) noexcept { nvtxRangePushA(name); }
trace_range::~trace_range() { nvtxRangePop(); }
#else
trace_range::trace_range(const char* /*name*/) noexcept {}
trace_range::~trace_range() = default;
#endif

}  // namespace lanemalloc::detail
