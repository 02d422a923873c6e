#pragma once

#include <algorithm>

#include "common/bytes.hpp"
#include "relink/cubin.hpp"
#include "relink/instruction.hpp"

namespace lanemalloc::test {

// In the sections whose names start so.
inline int count_yields(const detail::cubin& code, std::string_view prefix = ".text.") {
  int count = 0;
  for (std::uint32_t section = 1; section < code.section_count(); ++section) {
    if (!code.name_of(section).starts_with(prefix)) continue;
    count += static_cast<int>(
        std::ranges::count_if(detail::read_all<detail::instruction>(code.contents(section)),
                              &detail::instruction::is_yield));
  }
  return count;
}

}  // namespace lanemalloc::test
