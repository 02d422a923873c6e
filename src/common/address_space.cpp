#include "common/address_space.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace lanemalloc::detail {

std::uint64_t affordable_addresses(std::uint64_t wanted, std::uint64_t asked) {
  rlimit allowed{};
  if (getrlimit(RLIMIT_AS, &allowed) != 0 || allowed.rlim_cur == RLIM_INFINITY) return wanted;
  std::uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const std::uint64_t used = pages * sysconf(_SC_PAGESIZE);
  const std::uint64_t left = allowed.rlim_cur - std::min<std::uint64_t>(allowed.rlim_cur, used);
  if (wanted <= left / 2) return wanted;
  return asked == 0 ? left / 2 : std::min({wanted, asked, left / 8 * 7});
}

}  // namespace lanemalloc::detail
