// Asks a program about itself. It may be anything that has a compiler's name, so no wait is long.
#pragma once

#include <filesystem>
#include <string>

namespace lanemalloc::detail::tools {

// What follows `label` in the output of `program --version`, such as "13.0". Empty if it has no
// such output within a few seconds.
std::string version_of(const std::filesystem::path& program, const std::string& label);
// The first line that `program option` prints, within the same time.
std::string first_line_of(const std::filesystem::path& program, const std::string& option);

// Such as 13 for "13.0", or 0 if there is none.
int leading_number(const std::string& text);

}  // namespace lanemalloc::detail::tools
