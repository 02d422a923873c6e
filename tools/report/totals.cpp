#include "report/totals.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <tuple>
#include <utility>

namespace lanemalloc::detail::reporting {
namespace {

struct site_order {
  bool operator()(const call_site& a, const call_site& b) const {
    return std::tie(a.file, a.line, a.function, a.kernel) <
           std::tie(b.file, b.line, b.function, b.kernel);
  }
};

// 0 wraps around, and so comes last.
struct size_order {
  bool operator()(std::uint64_t a, std::uint64_t b) const { return a - 1 < b - 1; }
};

void add_to(figures& sum, const figures& more) {
  for (const auto& [key, member] : figure_keys) {
    sum.*member += std::min(more.*member, std::numeric_limits<std::uint64_t>::max() - sum.*member);
  }
}

template <class Key, class Less>
std::vector<total_of<Key>> listed(const std::map<Key, figures, Less>& sums) {
  std::vector<total_of<Key>> rows;
  rows.reserve(sums.size());
  for (const auto& [key, counted] : sums) rows.push_back({key, counted});
  return rows;
}

template <class Key>
std::vector<total_of<Key>> ranked(std::vector<total_of<Key>> rows, figure order) {
  std::ranges::stable_sort(rows, std::greater(), [order](const total_of<Key>& row) {
    return std::pair(row.counted.*order, row.counted.bytes);
  });
  return rows;
}

}  // namespace

totals add_up(const profile& run, figure order) {
  totals sums;
  std::map<call_site, figures, site_order> by_site;
  std::map<std::string, figures> by_kernel;
  std::map<std::uint64_t, figures, size_order> by_size;
  for (const site_record& record : run.sites) {
    figures of_site;
    for (const size_bucket& bucket : record.sizes) {
      add_to(of_site, bucket.counted);
      add_to(by_size[bucket.most_bytes], bucket.counted);
    }
    add_to(by_site[record.site], of_site);
    add_to(by_kernel[record.site.kernel], of_site);
    add_to(sums.all, of_site);
  }
  sums.sites = ranked(listed(by_site), order);
  sums.kernels = ranked(listed(by_kernel), order);
  sums.sizes = listed(by_size);

  for (const timeline_point& point : run.timeline) {
    sums.most_mapped_bytes = std::max(sums.most_mapped_bytes, point.mapped_bytes);
    sums.growths = point.growths;
    sums.trims = point.trims;
  }
  return sums;
}

}  // namespace lanemalloc::detail::reporting
