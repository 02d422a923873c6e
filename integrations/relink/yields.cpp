#include "relink/yields.hpp"

#include <algorithm>
#include <set>

#include "common/bytes.hpp"
#include "relink/call_graph.hpp"
#include "relink/instruction.hpp"

namespace lanemalloc::detail {
namespace {

bool is_code(std::string_view section) { return section.starts_with(".text."); }

// The sections of the functions that programs call. Those are weak, so one may be the program's
// own, but only the allocator's end in lanemalloc_leave.
std::set<std::uint32_t> entry_points_of(const cubin& program) {
  const std::vector<symbol> symbols = program.symbols();
  const std::vector<graph_entry> graph = graph_of(program);
  std::set<std::uint32_t> sections;
  for (const graph_entry call : list_in(graph, calls_list)) {
    if (std::max(call.first, call.second) >= symbols.size()) {
      throw unreadable_image("its call graph names a symbol that it lacks");
    }
    if (symbols[call.second].name == "lanemalloc_leave") {
      sections.insert(symbols[call.first].entry.st_shndx);
    }
  }
  return sections;
}

bool is_step_or_helper(std::string_view section) {
  return section.starts_with(".text.lanemalloc_malloc") ||
         section.starts_with(".text.lanemalloc_free") ||
         (is_code(section) && section.find("lanemalloc_relinked") != std::string_view::npos);
}

// It waits and stalls as `old` did.
instruction no_operation_in_place_of(instruction old) {
  constexpr std::uint64_t operands = (std::uint64_t{1} << 41) - 1;
  return {.low = 0x7918, .high = old.high & ~operands};
}

template <class Predicate>
std::string without_yields_in(const cubin& code, Predicate is_chosen) {
  std::string out(code.bytes());
  for (std::uint32_t section = 1; section < code.section_count(); ++section) {
    if (!is_chosen(section)) continue;
    std::uint64_t offset = code.section(section).sh_offset;
    for (const instruction each : read_all<instruction>(code.contents(section))) {
      if (each.is_yield()) write_at(out, offset, no_operation_in_place_of(each));
      offset += sizeof each;
    }
  }
  return out;
}

}  // namespace

std::string without_yields(const cubin& allocator) {
  return without_yields_in(
      allocator, [&](std::uint32_t section) { return is_code(allocator.name_of(section)); });
}

std::string without_allocators_yields(const cubin& program) {
  const std::set<std::uint32_t> entry_points = entry_points_of(program);
  return without_yields_in(program, [&](std::uint32_t section) {
    return entry_points.contains(section) || is_step_or_helper(program.name_of(section));
  });
}

}  // namespace lanemalloc::detail
