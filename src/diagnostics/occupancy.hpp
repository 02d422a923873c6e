// What a heap holds, read from its metadata. The device keeps no count of live blocks, since that
// would cost every malloc and free an atomic on a shared word.
#pragma once

#include <array>
#include <cstdint>
#include <lanemalloc/base/size_class.hpp>
#include <vector>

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

struct page_map {
  std::int64_t time = 0;
  std::uint64_t live_bytes = 0;
  std::uint64_t cell_bytes = 0;
  std::vector<std::array<std::uint64_t, 3>> cells;  // the bytes that are live, held and mapped
};

// The heap in the order of its addresses. A cell is a power of two of pages.
page_map map_pages(const heap_reader& heap, std::size_t most_cells);

}  // namespace lanemalloc::detail
