// Room on the stack for the allocator, in the context that GCC's runtime launches in.
#pragma once

namespace lanemalloc::detail::openmp {

// For when the runtime has just used the device, and so left its context current.
void make_room_on_stack() noexcept;

}  // namespace lanemalloc::detail::openmp
