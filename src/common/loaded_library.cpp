#include "common/loaded_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>

namespace lanemalloc::detail {

void* find_loaded_library(std::string_view prefix) noexcept {
  struct search {
    std::string_view prefix;
    std::array<char, PATH_MAX> path{};
  } wanted{.prefix = prefix};
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* data) {
    search& state = *static_cast<search*>(data);
    const std::string_view path = object->dlpi_name;
    if (!path.substr(path.rfind('/') + 1).starts_with(state.prefix)) return 0;
    path.copy(state.path.data(), state.path.size() - 1);
    return 1;
  };
  if (dl_iterate_phdr(visit, &wanted) == 0) return nullptr;
  return dlopen(wanted.path.data(), RTLD_LAZY | RTLD_NOLOAD);
}

}  // namespace lanemalloc::detail
