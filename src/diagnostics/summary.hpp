// A heap's statistics for LANEMALLOC_STATS, as text and as JSON.
#pragma once

#include <lanemalloc/heap.hpp>
#include <string>

#include "diagnostics/occupancy.hpp"

namespace lanemalloc::detail {

struct summary {
  int device;
  statistics totals;
  occupancy contents;
};

std::string as_text(const summary& heap);
// One object of the file's "heaps". Keys are only ever added.
std::string as_json(const summary& heap);

}  // namespace lanemalloc::detail
