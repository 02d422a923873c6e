#include "report/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <string_view>
#include <system_error>

#include "common/file.hpp"
#include "common/sizes.hpp"
#include "report/checked_json.hpp"
#include "report/names.hpp"

namespace lanemalloc::detail::reporting {
namespace {

constexpr std::string_view format_name = "lanemalloc profile";
constexpr std::uint64_t newest_version = 1;
constexpr std::uint64_t most_file_bytes = std::uint64_t{64} << 20;

bool names_format(std::string_view text) {
  return text.find(fmt::format("\"{}\"", format_name)) != std::string_view::npos;
}

// Not waiting for a pipe's writer, which may never come.
int open_to_read(const fs::path& path) {
  return open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

std::runtime_error refusal(const fs::path& path, std::string_view reason) {
  return std::runtime_error(fmt::format("{} {}", printable(path.string()), reason));
}

// One descriptor serves throughout, since a running program replaces the file.
std::string contents_of(const fs::path& path) {
  const file source(open_to_read(path));
  struct stat facts{};
  if (source.descriptor() < 0 || fstat(source.descriptor(), &facts) != 0) {
    throw refusal(path, "cannot be opened: " + std::generic_category().message(errno));
  }
  if (S_ISDIR(facts.st_mode)) throw refusal(path, "is a directory, not a profile");
  if (!S_ISREG(facts.st_mode)) throw refusal(path, "is not a regular file");
  if (facts.st_size == 0) throw refusal(path, "is empty");
  if (std::cmp_greater(facts.st_size, most_file_bytes)) {
    throw refusal(path, "is too large for a profile: over " + format_size(most_file_bytes));
  }
  std::optional<std::string> text = source.contents();
  if (!text) throw refusal(path, "cannot be read");
  return std::move(*text);
}

size_bucket read_bucket(const checked_json& from) {
  size_bucket bucket{from["most_bytes"].count(), {}};
  for (const auto& [key, member] : figure_keys) bucket.counted.*member = from[key].count();
  return bucket;
}

site_record read_site(const checked_json& from) {
  site_record record;
  record.site.kernel = from["kernel"].text();
  record.site.function = from["function"].text();
  record.site.file = from["file"].text();
  record.site.line = from["line"].count();
  record.sizes = from["sizes"].list(read_bucket);
  return record;
}

timeline_point read_point(const checked_json& from) {
  return {from["seconds"].seconds(), from["live_bytes"].count(), from["mapped_bytes"].count(),
          from["growths"].count(), from["trims"].count()};
}

kernel_span read_span(const checked_json& from) {
  kernel_span span{from["name"].text(), from["begin"].seconds(), from["end"].seconds(),
                   from["launches"].count()};
  from.require(span.begin <= span.end, "a span that begins before it ends");
  return span;
}

std::array<std::uint64_t, 3> read_cell(const checked_json& from) {
  const auto bytes = from.list([](const checked_json& each) { return each.count(); });
  from.require(bytes.size() >= 3, "three numbers");
  return {bytes[0], bytes[1], bytes[2]};
}

heap_map read_map(const checked_json& from) {
  heap_map map{from["seconds"].seconds(), from["live_bytes"].count(), from["cell_bytes"].count(),
               from["cells"].list(read_cell)};
  from["cell_bytes"].require(map.cell_bytes > 0 || map.cells.empty(), "above 0");
  return map;
}

profile read_fields(const checked_json& from) {
  profile run;
  run.command = from["command"].text();
  run.host = from["host"].text();
  run.pid = from["pid"].count();
  if (!from["device"].is_null()) run.device = from["device"].count();
  run.state = from["state"].text();
  from["state"].require(run.has_ended() || run.state == "running" || run.state == "faulted",
                        "ended, running or faulted");
  run.seconds = from["seconds"].seconds();
  run.limit_bytes = from["limit_bytes"].count();
  run.peak_seconds = from["peak_seconds"].seconds();
  run.peak_bytes = from["peak_bytes"].count();
  run.sites = from["sites"].list(read_site);
  run.timeline = from["timeline"].list(read_point);
  from["timeline"].require(std::ranges::is_sorted(run.timeline, {}, &timeline_point::seconds),
                           "in time order");
  run.kernels = from["kernels"].list(read_span);
  run.map = read_map(from["map"]);
  return run;
}

}  // namespace

profile read_profile(const fs::path& path) {
  constexpr std::string_view foreign = "is not a lanemalloc profile, which --profile FILE records";
  const std::string text = contents_of(path);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw refusal(path, "is in UTF-16, and a profile is in UTF-8");
  }
  if (!names_format(text)) throw refusal(path, foreign);
  try {
    const nlohmann::json document = parse_json(text);
    if (!document.contains("format") || document["format"] != std::string(format_name)) {
      throw refusal(path, foreign);
    }
    const checked_json root(document);
    const std::uint64_t version = root["version"].count();
    root["version"].require(version > 0, "above 0");
    if (version > newest_version) {
      throw refusal(path, fmt::format("needs a newer lanemalloc: it has version {} of the format, "
                                      "and this one reads up to {}",
                                      version, newest_version));
    }
    return read_fields(root);
  } catch (const damage& found) {
    throw refusal(path, fmt::format("is damaged: {}", found.what()));
  }
}

bool looks_like_profile(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  std::array<char, 128> start{};
  const file source(open_to_read(path));
  return source.descriptor() >= 0 && read(source.descriptor(), start.data(), start.size()) > 0 &&
         names_format({start.data(), start.size()});
}

}  // namespace lanemalloc::detail::reporting
