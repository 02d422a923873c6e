// The calls that take device memory, for which the heaps make room.

#include "cuda/hook.hpp"
#include "cuda/pools.hpp"

namespace lanemalloc::detail {
namespace {

constexpr auto allocating = [](auto original, auto... arguments) {
  const CUresult status = making_room(original, arguments...);
  note_allocation();
  return status;
};

}  // namespace

std::vector<hook> memory_hooks() {
  return {
      LANEMALLOC_HOOK(cuMemAlloc_v2, allocating),
      LANEMALLOC_HOOK(cuMemAllocManaged, allocating),
      LANEMALLOC_HOOK(cuMemAllocPitch_v2, allocating),
      LANEMALLOC_STREAM_HOOKS(cuMemAllocAsync, allocating),
      LANEMALLOC_STREAM_HOOKS(cuMemAllocFromPoolAsync, allocating),
      LANEMALLOC_HOOK(cuMemCreate, allocating),
      LANEMALLOC_HOOK(cuArrayCreate_v2, allocating),
      LANEMALLOC_HOOK(cuArray3DCreate_v2, allocating),
      LANEMALLOC_HOOK(cuMipmappedArrayCreate, allocating),
  };
}

}  // namespace lanemalloc::detail
