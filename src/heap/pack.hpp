// The host's side of heap/pack_task.hpp.
#pragma once

#include <cstddef>
#include <lanemalloc/heap.hpp>

#include "driver/driver.hpp"

namespace lanemalloc::detail {

struct pack_kernels {
  kernel scan;
  kernel copy;
  kernel free;
};

const pack_kernels& embedded_pack_kernels();

// heap::pack, for the heap that `handle` names. It keeps no state, so calls may overlap.
std::size_t pack_rows(driver& device, void* handle, const ragged_rows& rows,
                      const std::function<bool(std::size_t, void*&)>& allocate, void* stream);

}  // namespace lanemalloc::detail
