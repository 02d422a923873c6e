// A profile's figures, added up by site, by kernel and by size.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/profile.hpp"

namespace lanemalloc::detail::reporting {

template <class Key>
struct total_of {
  Key key;
  figures counted;
};

struct totals {
  figures all;
  std::uint64_t most_mapped_bytes = 0;
  std::uint64_t growths = 0;
  std::uint64_t trims = 0;
  // These two start with the greatest. Sites that a reader could not tell apart are one.
  std::vector<total_of<call_site>> sites;
  std::vector<total_of<std::string>> kernels;
  // By `most_bytes`, from the smallest blocks to the requests beyond any heap.
  std::vector<total_of<std::uint64_t>> sizes;
};

// Ties in `order` are settled by bytes. A sum that does not fit 64 bits stays at their greatest.
totals add_up(const profile& run, figure order);

}  // namespace lanemalloc::detail::reporting
