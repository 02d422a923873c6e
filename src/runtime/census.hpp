// What a heap holds, read from its metadata. The device keeps no count of live blocks, since that
// would cost every malloc and free an atomic on a shared word.
#pragma once

#include <array>
#include <cstdint>
#include <lanemalloc/base/size_class.hpp>

#include "runtime/heap_reader.hpp"

namespace lanemalloc::detail {

struct holding {
  std::uint64_t live_blocks = 0;
  std::uint64_t live_bytes = 0;
  std::uint64_t held_bytes = 0;  // the pages that they are in
};

struct census {
  holding all;
  holding runs;
  std::array<holding, size_class::count> classes{};
  std::array<std::uint64_t, size_class::count> refills{};  // how many rounds each has begun
  std::uint64_t free_bytes = 0;                            // in whole pages
  std::uint64_t longest_free_bytes = 0;
};

census take_census(const heap_reader& heap);

}  // namespace lanemalloc::detail
