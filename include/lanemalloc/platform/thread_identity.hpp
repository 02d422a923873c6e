#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

struct thread_identity {
  u32 block[3];   // x, y and z within the grid
  u32 thread[3];  // and within the block
};

}  // namespace lanemalloc::detail
