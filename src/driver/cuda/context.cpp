#include "driver/cuda/context.hpp"

#include "driver/cuda/api.hpp"

namespace lanemalloc::detail {

std::optional<device_context> current_cuda_context() noexcept {
  const cuda::library& library = cuda::open_library();
  if (!library.usable()) return std::nullopt;
  const cuda::api& cu = library.functions;

  cuda::context context = nullptr;
  unsigned long long id = 0;
  int device = 0;
  if (cu.context_get_current(&context) != cuda::success || context == nullptr ||
      cu.context_get_id(context, &id) != cuda::success ||
      cu.context_get_device(&device) != cuda::success) {
    return std::nullopt;
  }
  return device_context{.device = device, .id = id};
}

}  // namespace lanemalloc::detail
