#include "driver/cuda/api.hpp"

#include <dlfcn.h>

#include <lanemalloc/heap.hpp>
#include <string>

namespace lanemalloc::detail::cuda {
namespace {

library load() noexcept {
  library loaded;
  void* handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return loaded;
  loaded.installed = true;

  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(handle, symbol));
    if (function == nullptr) loaded.missing_symbol = symbol;
  };
#define LANEMALLOC_FIND(member, symbol, ...) find(loaded.functions.member, #symbol);
  LANEMALLOC_CUDA_FUNCTIONS(LANEMALLOC_FIND)
#undef LANEMALLOC_FIND
  return loaded;
}

}  // namespace

const char* api::error_name(result code) const noexcept {
  const char* name = nullptr;
  return get_error_name(code, &name) == success ? name : "an unknown CUDA error";
}

void api::check(result code, const char* call) const {
  if (code == success) return;
  throw error(std::string("lanemalloc: ") + call + " failed with " + error_name(code));
}

const library& open_library() noexcept {
  static const library opened = load();
  return opened;
}

}  // namespace lanemalloc::detail::cuda
