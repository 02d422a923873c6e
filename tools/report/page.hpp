// The report for a browser.
#pragma once

#include <string>

#include "report/profile.hpp"
#include "report/totals.hpp"

namespace lanemalloc::detail::reporting {

// One HTML file that loads no other. Throws if the command was built without dygraphs.
std::string page_report(const profile& run, const totals& sums);

}  // namespace lanemalloc::detail::reporting
