// The host's look at the blocks of a checked heap.
#pragma once

#include <lanemalloc/core/layout/report.hpp>
#include <lanemalloc/heap.hpp>
#include <string>
#include <vector>

#include "diagnostics/heap_reader.hpp"
#include "driver/driver.hpp"

namespace lanemalloc::detail {

struct inspection {
  std::vector<live_block> blocks;  // that the program has not freed, at the sizes it asked for
  std::vector<u64> callers;        // that made them
  std::vector<heap_error> damage;  // the first few of each kind
};

// Reads the blocks themselves, so none may be unmapped meanwhile.
inspection inspect(driver& device, const heap_reader& heap);

// The report of its blocks as leaks, by site; nothing if there are none.
std::string describe_leaks(const inspection& found, int device);

}  // namespace lanemalloc::detail
