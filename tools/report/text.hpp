// The report for a terminal.
#pragma once

#include <cstddef>
#include <string>

#include "report/profile.hpp"
#include "report/totals.hpp"

namespace lanemalloc::detail::reporting {

// Such as "GPU 0" or "CPU threads".
std::string device_text(const profile& run);

// A summary, and the first `top` sites.
std::string text_report(const profile& run, const totals& sums, std::size_t top);

}  // namespace lanemalloc::detail::reporting
