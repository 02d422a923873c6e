// Calls of the driver that the heap makes room for.
#pragma once

#include "attach/make_room.hpp"
#include "relink/driver_call.hpp"

// As LANEMALLOC_DRIVER, but a call that fails for lack of memory is made again after a trim.
#define LANEMALLOC_WITH_ROOM(name) ::lanemalloc::detail::making_room(LANEMALLOC_DRIVER(name))

namespace lanemalloc::detail {

template <class... Parameters>
auto making_room(driver_function<CUresult(Parameters...)> function) {
  return [function](Parameters... arguments) {
    return with_room(CUDA_ERROR_OUT_OF_MEMORY, [&] { return function(arguments...); });
  };
}

}  // namespace lanemalloc::detail
