#include "cuda/memory_map.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <memory>
#include <span>
#include <system_error>
#include <tuple>

namespace lanemalloc::detail {

std::vector<memory_region> readable_regions() {
  constexpr const char* path = "/proc/self/maps";
  const std::unique_ptr<FILE, int (*)(FILE*)> list(std::fopen(path, "re"), std::fclose);
  if (!list) throw std::system_error(errno, std::generic_category(), path);
  std::vector<memory_region> found;
  memory_region next{};
  char modes[5] = {};
  std::uint64_t inode = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel wrote them.
  while (std::fscanf(list.get(), "%" SCNxPTR "-%" SCNxPTR " %4s %*s %*s %" SCNu64 "%*[^\n]",
                     &next.start, &next.end, modes, &inode) == 4) {
    next.protection =
        PROT_READ | (modes[1] == 'w' ? PROT_WRITE : 0) | (modes[2] == 'x' ? PROT_EXEC : 0);
    next.is_anonymous = inode == 0 && modes[3] == 'p';
    if (modes[0] == 'r') found.push_back(next);
  }
  return found;
}

void written_pages::for_each(
    std::uintptr_t start, std::uintptr_t end,
    const std::function<void(std::uintptr_t, std::uintptr_t)>& visit) const {
  constexpr std::uint64_t present = std::uint64_t{1} << 63;
  constexpr std::uint64_t swapped = std::uint64_t{1} << 62;
  constexpr std::uint64_t as_in_file = std::uint64_t{1} << 61;
  const std::uintptr_t page = getpagesize();
  // What cannot be read, as in a sandbox, counts as written.
  std::vector<std::uint64_t> pages(((end - 1) / page) + 1 - (start / page), present);
  std::ignore = pread(page_map_.descriptor(), pages.data(), std::span(pages).size_bytes(),
                      static_cast<off_t>(start / page * sizeof present));
  const auto is_written = [](std::uint64_t flags) {
    return (flags & (present | swapped)) != 0 && (flags & as_in_file) == 0;
  };
  const auto address = [&](auto entry) {
    return std::clamp(((start / page) + (entry - pages.begin())) * page, start, end);
  };
  for (auto first = std::ranges::find_if(pages, is_written); first != pages.end();) {
    const auto last = std::find_if_not(first, pages.end(), is_written);
    visit(address(first), address(last));
    first = std::find_if(last, pages.end(), is_written);
  }
}

}  // namespace lanemalloc::detail
