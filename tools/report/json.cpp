#include "report/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "report/names.hpp"
#include "report/text.hpp"

namespace lanemalloc::detail::reporting {
namespace {

using nlohmann::json;

constexpr std::size_t table_name_width = 72;
constexpr std::size_t legend_name_width = 44;

json with_figures(json row, const figures& counted) {
  for (const auto& [key, member] : figure_keys) row[key] = counted.*member;
  return row;
}

json summary_of(const profile& run, const totals& sums) {
  json summary = with_figures({}, sums.all);
  summary.update({{"command", run.command},
                  {"host", run.host},
                  {"pid", run.pid},
                  {"device", run.device ? json(*run.device) : json()},
                  {"state", run.state},
                  {"seconds", run.seconds},
                  {"limit_bytes", run.limit_bytes},
                  {"peak_seconds", run.peak_seconds},
                  {"peak_bytes", run.peak_bytes},
                  {"most_mapped_bytes", sums.most_mapped_bytes},
                  {"growths", sums.growths},
                  {"trims", sums.trims},
                  {"leaked_blocks", run.has_ended() ? json(sums.all.live_blocks) : json()},
                  {"leaked_bytes", run.has_ended() ? json(sums.all.live_bytes) : json()}});
  return summary;
}

json report_of(const profile& run, const totals& sums, std::size_t top) {
  json report{{"format", "lanemalloc report"}, {"version", 1}, {"summary", summary_of(run, sums)}};
  for (const char* list : {"sites", "kernels", "sizes"}) report[list] = json::array();
  for (std::size_t at = 0; at < std::min(top, sums.sites.size()); ++at) {
    const auto& [site, counted] = sums.sites[at];
    report["sites"].push_back(with_figures({{"kernel", site.kernel},
                                            {"function", site.function},
                                            {"file", site.file},
                                            {"line", site.line}},
                                           counted));
  }
  for (const auto& [name, counted] : sums.kernels) {
    report["kernels"].push_back(with_figures({{"kernel", name}}, counted));
  }
  for (const auto& [most_bytes, counted] : sums.sizes) {
    report["sizes"].push_back(with_figures({{"most_bytes", most_bytes}}, counted));
  }
  return report;
}

// Adds the short form of a row's name under "short_" and its key.
void add_short_name(json& row, const std::string& key, std::size_t width) {
  row["short_" + key] = short_name(row[key].get<std::string>(), width);
}

std::string ascii_text(const json& value, int indent) {
  return value.dump(indent, ' ', true, json::error_handler_t::replace);
}

}  // namespace

std::string json_report(const profile& run, const totals& sums, std::size_t top) {
  return ascii_text(report_of(run, sums, top), 2) + "\n";
}

std::string page_json(const profile& run, const totals& sums, std::string_view licence) {
  json data = report_of(run, sums, sums.sites.size());
  data["summary"]["device_name"] = device_text(run);
  data["licence"] = licence;
  for (json& row : data["sites"]) {
    add_short_name(row, "function", table_name_width);
    add_short_name(row, "kernel", legend_name_width);
    row["short_file"] = short_path(row["file"].get<std::string>(), legend_name_width);
  }
  for (json& row : data["kernels"]) add_short_name(row, "kernel", table_name_width);

  data["timeline"] = data["spans"] = json::array();
  for (const timeline_point& point : run.timeline) {
    data["timeline"].push_back({{"seconds", point.seconds},
                                {"live_bytes", point.live_bytes},
                                {"mapped_bytes", point.mapped_bytes},
                                {"growths", point.growths},
                                {"trims", point.trims}});
  }
  for (const kernel_span& span : run.kernels) {
    json row{{"kernel", span.name},
             {"begin", span.begin},
             {"end", span.end},
             {"launches", span.launches}};
    add_short_name(row, "kernel", legend_name_width);
    data["spans"].push_back(std::move(row));
  }
  data["map"] = {{"seconds", run.map.seconds},
                 {"live_bytes", run.map.live_bytes},
                 {"cell_bytes", run.map.cell_bytes},
                 {"cells", run.map.cells}};

  std::string text;
  for (const char letter : ascii_text(data, -1)) {
    text += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  return text;
}

}  // namespace lanemalloc::detail::reporting
