// The orders and scopes that atomic operations name.
#pragma once

namespace lanemalloc::detail {

enum class order : unsigned char {
  relaxed,
  acquire,
  release,
  acq_rel,
  // A release whose fence the caller has already issued with `release_fence()`, so that several
  // operations can share it.
  fenced,
};

enum class scope : unsigned char {
  device,
  system,  // the host too. Loads and stores only: many GPUs cannot do more across the bus.
};

}  // namespace lanemalloc::detail
