// The file that LANEMALLOC_PROFILE names. docs/profile-format.md describes it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "diagnostics/call_site.hpp"
#include "diagnostics/occupancy.hpp"
#include "diagnostics/site_figures.hpp"
#include "diagnostics/timeline.hpp"

namespace lanemalloc::detail {

struct profile_contents {
  int device = 0;
  const char* state = "running";
  std::int64_t time = 0;
  std::uint64_t limit_bytes = 0;
  timeline_point peak;
  std::map<call_site, std::map<std::uint64_t, site_figures>> sites;  // and by the most bytes
  std::vector<timeline_point> points;
  std::vector<kernel_span> kernels;
  page_map map;
};

// The file is whole at every moment. Each member throws if it cannot write.
class profile_file {
 public:
  // It replaces no file: if "run.lmprof" exists, it makes "run.2.lmprof", and so on.
  profile_file(const std::string& wanted_path, const profile_contents& first);

  [[nodiscard]] const std::string& path() const { return path_; }
  void write(const profile_contents& contents) const;

 private:
  std::string path_;
};

}  // namespace lanemalloc::detail
