// The report for programs. Both texts are ASCII, with escapes for all else.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "report/profile.hpp"
#include "report/totals.hpp"

namespace lanemalloc::detail::reporting {

// The summary, and the totals of the first `top` sites, of each kernel and of each size.
std::string json_report(const profile& run, const totals& sums, std::size_t top);

// What the page's scripts read: all of that, the timeline, the map, and names that fit the page.
// It has no "<", so nothing in it can end or alter a script element.
std::string page_json(const profile& run, const totals& sums, std::string_view licence);

}  // namespace lanemalloc::detail::reporting
