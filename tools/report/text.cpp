#include "report/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "common/sizes.hpp"
#include "report/names.hpp"

namespace lanemalloc::detail::reporting {
namespace {

constexpr std::size_t line_width = 100;
constexpr std::size_t least_path_width = 24;

// Such as "1,048,576", in any locale.
std::string grouped(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

std::string count_of(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

std::string time_text(double seconds) {
  return seconds < 1 ? fmt::format("{:.4g} ms", seconds * 1000) : fmt::format("{:.2f} s", seconds);
}

std::string state_text(const profile& run) {
  if (run.has_ended()) return "ended after " + time_text(run.seconds);
  return fmt::format("{}; the figures are those of the last sample, at {}",
                     run.state == "faulted" ? "a kernel faulted" : "killed or still running",
                     time_text(run.seconds));
}

std::string summary_text(const profile& run, const totals& sums) {
  std::string text;
  const auto add = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{:<13}{}\n", label, value);
  };
  const figures& all = sums.all;
  add("command", short_text(run.command, line_width - 13));
  add("device", fmt::format("{}{}{}, process {}", device_text(run), run.host.empty() ? "" : " of ",
                            short_text(run.host, 50), run.pid));
  add("state", state_text(run));
  add("peak",
      fmt::format("{} live, at {}", format_size(run.peak_bytes), time_text(run.peak_seconds)));
  add("most mapped", fmt::format("{}, under a limit of {}; {}, {}",
                                 format_size(sums.most_mapped_bytes), format_size(run.limit_bytes),
                                 count_of(sums.growths, "growth"), count_of(sums.trims, "trim")));
  add("allocated", fmt::format("{} in {}; {}", format_size(all.bytes), count_of(all.calls, "call"),
                               count_of(all.short_lived_blocks, "short-lived block")));
  add("failures", all.failures == 0 ? "none" : grouped(all.failures));
  add(run.has_ended() ? "leaks" : "still live",
      all.live_blocks == 0
          ? "none"
          : format_size(all.live_bytes) + " in " + count_of(all.live_blocks, "block"));
  return text;
}

using table_row = std::array<std::string, 7>;

table_row cells_of(std::size_t rank, const figures& counted) {
  const auto size = [](std::uint64_t bytes) { return bytes == 0 ? "-" : format_size(bytes); };
  const auto count = [](std::uint64_t number) { return number == 0 ? "-" : grouped(number); };
  return {std::to_string(rank),   size(counted.peak_bytes),          size(counted.bytes),
          count(counted.calls),   count(counted.short_lived_blocks), size(counted.live_bytes),
          count(counted.failures)};
}

std::string place_text(const call_site& site, std::size_t width) {
  if (site.file.empty()) return "unknown line";
  const std::string line = site.line == 0 ? "" : fmt::format(":{}", site.line);
  return short_path(site.file, std::max(width, least_path_width + line.size()) - line.size()) +
         line;
}

// Names get lines of their own, so that no length of theirs moves a column.
std::string name_lines(const call_site& site, std::size_t indent) {
  const auto line = [&](std::string_view label, const std::string& name) {
    if (name.empty()) return std::string();
    return fmt::format("{:{}}{}{}\n", "", indent, label,
                       short_name(name, line_width - indent - label.size()));
  };
  return line("in ", site.function) + line("kernel ", site.kernel);
}

std::string sites_text(const profile& run, const totals& sums, std::size_t shown) {
  std::vector<table_row> rows{{"#", "at peak", "allocated", "calls", "short-lived",
                               run.has_ended() ? "leaked" : "live", "failures"}};
  for (std::size_t at = 0; at < shown; ++at)
    rows.push_back(cells_of(at + 1, sums.sites[at].counted));

  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; column < rows[0].size(); ++column) {
    std::size_t width = 0;
    for (const table_row& row : rows) width = std::max(width, row[column].size());
    for (std::size_t at = 0; at < rows.size(); ++at) {
      lines[at] += fmt::format("{:>{}}  ", rows[at][column], width);
    }
  }

  const std::size_t rest = line_width - std::min(line_width, lines[0].size());
  const std::size_t indent = rows.back()[0].size() + 4;
  std::string text = lines[0] + "site\n";
  for (std::size_t at = 0; at < shown; ++at) {
    const call_site& site = sums.sites[at].key;
    text += lines[at + 1] + place_text(site, rest) + "\n" + name_lines(site, indent);
  }
  return text;
}

}  // namespace

std::string device_text(const profile& run) {
  constexpr std::uint64_t first_amd = 65536;
  if (!run.device) return "CPU threads";
  if (*run.device >= first_amd) return fmt::format("AMD GPU {}", *run.device - first_amd);
  return fmt::format("GPU {}", *run.device);
}

std::string text_report(const profile& run, const totals& sums, std::size_t top) {
  std::string text = summary_text(run, sums) + "\n";
  if (sums.sites.empty()) return text + "No allocations were recorded.\n";
  const std::size_t shown = std::min(top, sums.sites.size());
  text += sites_text(run, sums, shown);
  if (shown < sums.sites.size()) {
    text +=
        fmt::format("\n{}; --top 0 lists all.\n", count_of(sums.sites.size() - shown, "more site"));
  }
  return text;
}

}  // namespace lanemalloc::detail::reporting
