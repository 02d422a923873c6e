#include "openmp/gcc_stack.hpp"

#include <cstddef>

#include "driver/cuda/api.hpp"

namespace lanemalloc::detail::openmp {

// A kernel that recurses or calls through pointers, as OpenMP's runtime does, has the context's
// limit for its stack. The allocator's frames would take most of CUDA's default, which is 1 KiB.
// A card that has no room for more keeps its limit.
void make_room_on_stack() noexcept {
  constexpr std::size_t wanted = 2048;
  std::size_t bytes = 0;
  if (cuda::call_by_name("cuCtxGetLimit", &bytes, cuda::limit_stack_size) == cuda::success &&
      bytes < wanted) {
    cuda::call_by_name("cuCtxSetLimit", cuda::limit_stack_size, wanted);
  }
}

}  // namespace lanemalloc::detail::openmp
