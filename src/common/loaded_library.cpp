#include "common/loaded_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstdint>
#include <span>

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

binary_place place_of(const void* address) noexcept {
  struct search {
    std::uintptr_t address;
    binary_place found;
  } wanted{.address = reinterpret_cast<std::uintptr_t>(address), .found = {}};
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* data) {
    search& state = *static_cast<search*>(data);
    for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const std::uintptr_t offset = state.address - object->dlpi_addr - segment.p_vaddr;
      if (segment.p_type != PT_LOAD || offset >= segment.p_memsz) continue;
      state.found = {.path = object->dlpi_name, .offset = state.address - object->dlpi_addr};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, &wanted);
  return wanted.found;
}

}  // namespace lanemalloc::detail
