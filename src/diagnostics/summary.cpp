#include "diagnostics/summary.hpp"

#include <unistd.h>

#include <initializer_list>
#include <utility>

#include "common/sizes.hpp"
#include "diagnostics/json.hpp"
#include "diagnostics/messages.hpp"
#include "diagnostics/stats_file.hpp"

namespace lanemalloc::detail {
namespace {

using json::object;
using std::to_string;

// The share of `whole` that `part` leaves out, in thousandths. Whole numbers print the same in any
// locale.
std::uint64_t rest_per_mille(std::uint64_t part, std::uint64_t whole) {
  return part >= whole ? 0 : (((whole - part) * 1000) + (whole / 2)) / whole;
}
std::uint64_t idle_per_mille(const usage& held) {
  return rest_per_mille(held.live_bytes, held.held_bytes);
}
std::uint64_t scattered_per_mille(const occupancy& contents) {
  return rest_per_mille(contents.longest_free_bytes, contents.free_bytes);
}

std::string percent(std::uint64_t per_mille) {
  return to_string(per_mille / 10) + "." + to_string(per_mille % 10) + "%";
}
std::string fraction(std::uint64_t per_mille) {
  return to_string(per_mille / 1000) + "." + to_string(1000 + (per_mille % 1000)).substr(1);
}

std::string row(std::initializer_list<std::string> cells) {
  constexpr std::size_t width = 14;
  std::string line;
  for (const std::string& cell : cells) {
    line += std::string(width - std::min(cell.size(), width - 1), ' ') + cell;
  }
  return line + '\n';
}

std::string row(const std::string& size, const usage& held, const std::string& refills) {
  return row({size, to_string(held.live_blocks), format_size(held.live_bytes),
              format_size(held.held_bytes), percent(idle_per_mille(held)), refills});
}

}  // namespace

std::string as_json(const summary& heap) {
  const occupancy& contents = heap.contents;
  std::string classes;
  for (u32 index = 0; index < size_class::count; ++index) {
    const usage& held = contents.classes.at(index);
    if (contents.refills.at(index) == 0) continue;
    classes += classes.empty() ? "\n    " : ",\n    ";
    classes += object({{"block_bytes", to_string(size_class(index).bytes())},
                       {"live_blocks", to_string(held.live_blocks)},
                       {"live_bytes", to_string(held.live_bytes)},
                       {"held_bytes", to_string(held.held_bytes)},
                       {"fragmentation", fraction(idle_per_mille(held))},
                       {"refills", to_string(contents.refills.at(index))}});
  }
  const statistics& totals = heap.totals;
  return object({{"device", heap.device == host_device ? "null" : to_string(heap.device)},
                 {"host", '"' + host_name() + '"'},
                 {"pid", to_string(getpid())},
                 {"live_bytes", to_string(totals.live_bytes)},
                 {"live_blocks", to_string(totals.live_blocks)},
                 {"peak_bytes", to_string(totals.peak_bytes)},
                 {"mapped_bytes", to_string(totals.mapped_bytes)},
                 {"limit_bytes", to_string(totals.limit_bytes)},
                 {"growths", to_string(totals.growths)},
                 {"failed_requests", to_string(totals.failed_requests)},
                 {"invalid_frees", to_string(totals.invalid_frees)},
                 {"damaged_blocks", to_string(totals.damaged_blocks)},
                 {"held_bytes", to_string(contents.all.held_bytes)},
                 {"fragmentation", fraction(idle_per_mille(contents.all))},
                 {"free_bytes", to_string(contents.free_bytes)},
                 {"longest_free_bytes", to_string(contents.longest_free_bytes)},
                 {"free_fragmentation", fraction(scattered_per_mille(contents))},
                 {"runs", object({{"live_blocks", to_string(contents.runs.live_blocks)},
                                  {"live_bytes", to_string(contents.runs.live_bytes)}})},
                 {"classes", "[" + classes + "]"}});
}

std::string as_text(const summary& heap) {
  const statistics& totals = heap.totals;
  const occupancy& contents = heap.contents;
  std::string text =
      "the heap on " + device_name(heap.device) + "\n  live " + format_size(totals.live_bytes) +
      " in " + to_string(totals.live_blocks) + " blocks, peak " + format_size(totals.peak_bytes) +
      ", mapped " + format_size(totals.mapped_bytes) + ", limit " +
      format_size(totals.limit_bytes) + "\n  growths " + to_string(totals.growths) +
      ", failed requests " + to_string(totals.failed_requests) + ", invalid frees " +
      to_string(totals.invalid_frees) + ", damaged blocks " + to_string(totals.damaged_blocks) +
      "\n  fragmentation " + percent(idle_per_mille(contents.all)) + " of the " +
      format_size(contents.all.held_bytes) + " held, and " +
      percent(scattered_per_mille(contents)) + " of the " + format_size(contents.free_bytes) +
      " free\n";
  text += row({"size class", "live blocks", "live", "held", "fragmentation", "refills"});
  for (u32 index = 0; index < size_class::count; ++index) {
    if (contents.refills.at(index) == 0) continue;
    text += row(to_string(size_class(index).bytes()) + " B", contents.classes.at(index),
                to_string(contents.refills.at(index)));
  }
  if (contents.runs.held_bytes != 0) text += row("whole pages", contents.runs, "-");
  return text;
}

}  // namespace lanemalloc::detail
