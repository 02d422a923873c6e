#include "diagnostics/profile_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <lanemalloc/heap.hpp>
#include <system_error>

#include "common/file.hpp"
#include "diagnostics/json.hpp"
#include "diagnostics/stats_file.hpp"

namespace lanemalloc::detail {
namespace {

using std::to_string;

// printf would follow the program's locale.
std::string in_seconds(std::int64_t nanoseconds) {
  constexpr std::int64_t second = 1'000'000'000;
  return to_string(nanoseconds / second) + '.' +
         to_string(second + (nanoseconds % second)).substr(1);
}

std::string command_line() {
  constexpr std::size_t longest = 4096;
  std::string line(longest, '\0');
  std::ifstream("/proc/self/cmdline").read(line.data(), longest);
  line.resize(line.find_last_not_of('\0') + 1);
  std::ranges::replace(line, '\0', ' ');
  return line;
}

std::string size_as_json(const std::pair<const std::uint64_t, site_figures>& size) {
  const site_figures& each = size.second;
  return json::object({{"most_bytes", to_string(size.first)},
                       {"calls", to_string(each.calls)},
                       {"bytes", to_string(each.bytes)},
                       {"peak_bytes", to_string(each.peak_bytes)},
                       {"live_blocks", to_string(each.live_blocks)},
                       {"live_bytes", to_string(each.live_bytes)},
                       {"short_lived_blocks", to_string(each.short_lived_blocks)},
                       {"failures", to_string(each.failures)}});
}

std::string as_json(const profile_contents& all) {
  const auto site = [](const auto& each) {
    return json::object({{"kernel", json::quoted(each.first.kernel)},
                         {"function", json::quoted(each.first.function)},
                         {"file", json::quoted(each.first.file)},
                         {"line", to_string(each.first.line)},
                         {"sizes", json::array(each.second, size_as_json)}});
  };
  const auto point = [](const timeline_point& each) {
    return json::object({{"seconds", in_seconds(each.time)},
                         {"live_bytes", to_string(each.live_bytes)},
                         {"mapped_bytes", to_string(each.mapped_bytes)},
                         {"growths", to_string(each.growths)},
                         {"trims", to_string(each.trims)}});
  };
  const auto span = [](const kernel_span& each) {
    return json::object({{"name", json::quoted(*each.name)},
                         {"begin", in_seconds(each.begin)},
                         {"end", in_seconds(each.end)},
                         {"launches", to_string(each.launches)}});
  };
  const auto cell = [](const std::array<std::uint64_t, 3>& each) {
    return '[' + to_string(each[0]) + ',' + to_string(each[1]) + ',' + to_string(each[2]) + ']';
  };
  return json::object({{"format", "\"lanemalloc profile\""},
                       {"version", "1"},
                       {"command", json::quoted(command_line())},
                       {"host", json::quoted(host_name())},
                       {"pid", to_string(getpid())},
                       {"device", all.device == host_device ? "null" : to_string(all.device)},
                       {"state", json::quoted(all.state)},
                       {"seconds", in_seconds(all.time)},
                       {"limit_bytes", to_string(all.limit_bytes)},
                       {"peak_seconds", in_seconds(all.peak.time)},
                       {"peak_bytes", to_string(all.peak.live_bytes)},
                       {"sites", json::array(all.sites, site)},
                       {"timeline", json::array(all.points, point)},
                       {"kernels", json::array(all.kernels, span)},
                       {"map", json::object({{"seconds", in_seconds(all.map.time)},
                                             {"live_bytes", to_string(all.map.live_bytes)},
                                             {"cell_bytes", to_string(all.map.cell_bytes)},
                                             {"cells", json::array(all.map.cells, cell)}})}}) +
         '\n';
}

[[noreturn]] void cannot_write(const std::string& path, const std::string& reason) {
  throw error("lanemalloc: cannot write the profile to " + path + ": " + reason);
}

// False if the file exists.
bool create(const std::string& path, const std::string& text, const std::string& known_as) {
  const file made(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (made.descriptor() < 0 && errno == EEXIST) return false;
  if (made.descriptor() >= 0 && made.write(text)) return true;
  const std::string reason = std::generic_category().message(errno);
  if (made.descriptor() >= 0) unlink(path.c_str());
  cannot_write(known_as, reason);
}

}  // namespace

profile_file::profile_file(const std::string& wanted_path, const profile_contents& first) {
  // The program may change its directory.
  std::error_code failure;
  const std::filesystem::path wanted = std::filesystem::absolute(wanted_path, failure);
  if (failure) cannot_write(wanted_path, failure.message());
  if (exists(wanted, failure) && !is_regular_file(wanted, failure)) {
    cannot_write(wanted, "it is not a regular file");
  }
  const std::string text = as_json(first);
  path_ = wanted;
  for (unsigned number = 2; !create(path_, text, path_); ++number) {
    path_ = wanted.parent_path() /
            (wanted.stem().string() + '.' + to_string(number) + wanted.extension().string());
  }
}

void profile_file::write(const profile_contents& contents) const {
  const std::string text = as_json(contents);
  std::string next = path_ + ".part";
  while (!create(next, text, path_)) next += '~';
  if (std::rename(next.c_str(), path_.c_str()) == 0) return;
  const std::string reason = std::generic_category().message(errno);
  unlink(next.c_str());
  cannot_write(path_, reason);
}

}  // namespace lanemalloc::detail
