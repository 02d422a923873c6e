#include <lanemalloc/device_heap.hpp>

#include "attach.hpp"
#include "driver/cuda/api.hpp"
#include "driver/cuda/context.hpp"
#include "driver/cuda/primary_context.hpp"

namespace lanemalloc {
namespace {

heap& attach_or_throw() {
  detail::failure_text why{};
  heap* found = detail::attach(why);
  if (found == nullptr) throw error(why.data());
  return *found;
}

}  // namespace

heap& device_heap(int device) {
  const auto current = detail::current_cuda_context();
  if (device == default_device || (current && current->device == device)) return attach_or_throw();

  detail::cuda::start(device);
  // Unlike cudaSetDevice, this leaves the thread's own context as it was.
  const detail::primary_context primary(device);
  primary.keep_alive();
  return attach_or_throw();
}

}  // namespace lanemalloc
