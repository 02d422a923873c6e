// What a heap holds, read from its metadata. The device keeps no count of live blocks, since that
// would cost every malloc and free an atomic on a shared word.
#pragma once

#include <array>
#include <cstdint>
#include <lanemalloc/base/size_class.hpp>

#include "diagnostics/heap_reader.hpp"

namespace lanemalloc::detail {

struct usage {
  std::uint64_t live_blocks = 0;
  std::uint64_t live_bytes = 0;
  std::uint64_t held_bytes = 0;  // the pages that they are in
};

struct occupancy {
  usage all;
  usage runs;
  std::array<usage, size_class::count> classes{};
  std::array<std::uint64_t, size_class::count> refills{};  // rounds begun, by class
  std::uint64_t free_bytes = 0;                            // in whole pages
  std::uint64_t longest_free_bytes = 0;
};

occupancy measure_occupancy(const heap_reader& heap);

}  // namespace lanemalloc::detail
