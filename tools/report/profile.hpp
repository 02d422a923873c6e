// A profile as it is stored. docs/profile-format.md says what each field means.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/fs.hpp"
#include "diagnostics/site_figures.hpp"

namespace lanemalloc::detail::reporting {

using figures = site_figures;
using figure = std::uint64_t figures::*;

// Their keys, in the profile and in the report's JSON.
inline constexpr std::array<std::pair<const char*, figure>, 7> figure_keys{{
    {"calls", &figures::calls},
    {"bytes", &figures::bytes},
    {"peak_bytes", &figures::peak_bytes},
    {"live_blocks", &figures::live_blocks},
    {"live_bytes", &figures::live_bytes},
    {"short_lived_blocks", &figures::short_lived_blocks},
    {"failures", &figures::failures},
}};

struct call_site {
  std::string kernel;
  std::string function;
  std::string file;
  std::uint64_t line = 0;
};

struct size_bucket {
  std::uint64_t most_bytes = 0;
  figures counted;
};

struct site_record {
  call_site site;
  std::vector<size_bucket> sizes;
};

struct timeline_point {
  double seconds = 0;
  std::uint64_t live_bytes = 0;
  std::uint64_t mapped_bytes = 0;
  std::uint64_t growths = 0;
  std::uint64_t trims = 0;
};

struct kernel_span {
  std::string name;
  double begin = 0;
  double end = 0;
  std::uint64_t launches = 0;
};

struct heap_map {
  double seconds = 0;
  std::uint64_t live_bytes = 0;
  std::uint64_t cell_bytes = 0;
  // The bytes that are live, held and mapped.
  std::vector<std::array<std::uint64_t, 3>> cells;
};

struct profile {
  std::string command;
  std::string host;
  std::uint64_t pid = 0;
  std::optional<std::uint64_t> device;
  std::string state;
  double seconds = 0;
  std::uint64_t limit_bytes = 0;
  double peak_seconds = 0;
  std::uint64_t peak_bytes = 0;
  std::vector<site_record> sites;
  std::vector<timeline_point> timeline;
  std::vector<kernel_span> kernels;
  heap_map map;

  // Only then are live blocks leaks.
  [[nodiscard]] bool has_ended() const { return state == "ended"; }
};

// Throws one line that names the file and what is wrong with it.
profile read_profile(const fs::path& path);

// Whether the file starts as a profile of any version does.
bool looks_like_profile(const fs::path& path);

}  // namespace lanemalloc::detail::reporting
