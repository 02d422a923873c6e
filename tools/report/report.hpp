// `lanemalloc report`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "report/profile.hpp"

namespace lanemalloc::detail::reporting {

struct report_request {
  std::string file;
  bool is_json = false;
  // "-" is standard output.
  std::optional<std::string> page;
  // How many sites to print, where 0 is all. By default the text has ten, and JSON has all.
  std::optional<std::uint32_t> top;
  figure order = &figures::peak_bytes;
};

void write_report(const report_request& request);

}  // namespace lanemalloc::detail::reporting
