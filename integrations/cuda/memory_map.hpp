// What the process has mapped, as Linux tells it.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "common/file.hpp"

namespace lanemalloc::detail {

struct memory_region {
  std::uintptr_t start;
  std::uintptr_t end;
  int protection;
  bool is_anonymous;  // and private, as what malloc gives out is
};

// By address. Throws `std::system_error`.
std::vector<memory_region> readable_regions();

// The pages of private mappings that may have been written.
class written_pages {
 public:
  // Calls `visit(start, end)` for each stretch of them between the two addresses.
  void for_each(std::uintptr_t start, std::uintptr_t end,
                const std::function<void(std::uintptr_t, std::uintptr_t)>& visit) const;

 private:
  file page_map_{open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)};
};

}  // namespace lanemalloc::detail
