// allocator.cu, as the build compiled it. Each function throws `lanemalloc::error` if there is none
// for that architecture.
#pragma once

#include <string>

namespace lanemalloc::detail {

std::string allocator_cubin(unsigned architecture, bool finds_callers = false);
std::string allocator_ptx(unsigned architecture);

}  // namespace lanemalloc::detail
