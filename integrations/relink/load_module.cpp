#include <lanemalloc/module.h>

#include <array>
#include <lanemalloc/module.hpp>
#include <string>

#include "attach/rendezvous.hpp"
#include "common/c_errors.hpp"
#include "driver/cuda/context.hpp"
#include "relink/driver_call.hpp"
#include "relink/handle.hpp"
#include "relink/link.hpp"
#include "relink/ptx.hpp"

namespace lanemalloc {
namespace {

void* heap_handle(const detail::device_context& current) {
  detail::heap_table& table = detail::join_process_or_throw();
  detail::failure_text why{};
  const detail::acquired_heap found = table.acquire(current, why);
  if (found.owner == nullptr) throw error(why.data());
  return found.handle;
}

// NVRTC counts a final zero in its size, and editors put a byte order mark first.
std::string_view text_of(std::string_view ptx) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (ptx.starts_with(byte_order_mark)) ptx.remove_prefix(byte_order_mark.size());
  return ptx.substr(0, ptx.find('\0'));
}

}  // namespace

CUmodule load_module(std::string_view ptx) {
  ptx = text_of(ptx);
  if (!detail::is_ptx(ptx)) {
    throw error(
        "lanemalloc: this is not PTX, which starts with .version; pass the text that `nvcc -ptx` "
        "or nvrtcGetPTX gives");
  }
  const auto current = detail::current_cuda_context();
  if (!current) throw error("lanemalloc: the thread has no current CUDA context");

  const detail::relaxed_capture relaxed;
  const std::array inputs{detail::link_input{
      .type = detail::link_input::ptx, .bytes = std::string(ptx), .options = {}}};
  const std::string image =
      detail::link_with_allocator(inputs, detail::cuda::architecture_of(current->device));

  CUmodule loaded = nullptr;
  LANEMALLOC_CHECKED(cuModuleLoadData, &loaded, image.data());
  try {
    if (detail::ptx_allocates(ptx)) detail::give_handle(loaded, heap_handle(*current));
  } catch (...) {
    LANEMALLOC_DRIVER(cuModuleUnload)(loaded);
    throw;
  }
  return loaded;
}

}  // namespace lanemalloc

int lanemalloc_load_module(CUmodule* loaded, const char* ptx) {
  using lanemalloc::detail::not_null;
  return lanemalloc::detail::guarded(-1, [&] {
    *not_null(loaded, "`loaded`") = nullptr;
    *loaded = lanemalloc::load_module(not_null(ptx, "`ptx`"));
    return 0;
  });
}
