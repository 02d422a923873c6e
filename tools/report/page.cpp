#include "report/page.hpp"

#include <initializer_list>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "report/json.hpp"

namespace lanemalloc::detail {

// tools/report/CMakeLists.txt embeds these. The first two are empty if they were not found.
std::string_view dygraphs_script();
std::string_view dygraphs_licence();
std::string_view report_page_html();
std::string_view report_page_css();
std::string_view report_common_js();
std::string_view report_tracks_js();
std::string_view report_timeline_js();
std::string_view report_heap_map_js();
std::string_view report_tables_js();
std::string_view report_page_js();

}  // namespace lanemalloc::detail

namespace lanemalloc::detail::reporting {
namespace {

// The slots come in the order of the text, and what fills one is never searched for the next.
std::string filled(std::string_view text,
                   std::initializer_list<std::pair<std::string_view, std::string_view>> slots) {
  std::string result;
  for (const auto& [slot, filling] : slots) {
    const std::size_t at = text.find(slot);
    if (at == std::string_view::npos) throw std::logic_error("page.html lacks a slot");
    result.append(text.substr(0, at)).append(filling);
    text.remove_prefix(at + slot.size());
  }
  return result.append(text);
}

// A browser's developer tools would ask for the file that this comment names.
std::string_view without_source_map(std::string_view script) {
  return script.substr(0, script.rfind("//# sourceMappingURL="));
}

}  // namespace

std::string page_report(const profile& run, const totals& sums) {
  if (dygraphs_script().empty()) {
    throw std::runtime_error(
        "--html needs dygraphs, which this lanemalloc was built without: install libjs-dygraphs, "
        "or give CMake the path of dygraph.min.js in LANEMALLOC_DYGRAPHS, and build it again");
  }
  return filled(report_page_html(), {{"@page.css@", report_page_css()},
                                     {"@profile@", page_json(run, sums, dygraphs_licence())},
                                     {"@dygraphs@", without_source_map(dygraphs_script())},
                                     {"@common.js@", report_common_js()},
                                     {"@tracks.js@", report_tracks_js()},
                                     {"@timeline.js@", report_timeline_js()},
                                     {"@heap_map.js@", report_heap_map_js()},
                                     {"@tables.js@", report_tables_js()},
                                     {"@page.js@", report_page_js()}});
}

}  // namespace lanemalloc::detail::reporting
