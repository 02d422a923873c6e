// A cubin's call graph, by which the driver loads a kernel's callees.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/bytes.hpp"
#include "relink/cubin.hpp"

namespace lanemalloc::detail {

// The graph is pairs of symbols, in lists. Each list starts with a zero and its own number.
struct graph_entry {
  std::uint32_t first;
  std::uint32_t second;
};
constexpr std::uint32_t calls_list = -1U;
constexpr std::uint32_t addresses_taken_list = -2U;
constexpr std::uint32_t indirect_calls_list = -3U;

inline std::vector<graph_entry> graph_of(const cubin& code) {
  return read_all<graph_entry>(code.contents(code.section_of_type(section_type::call_graph)));
}

// The entries after the list's marker. Throws `unreadable_image` if there is no such list.
inline std::span<const graph_entry> list_in(const std::vector<graph_entry>& graph,
                                            std::uint32_t number) {
  const auto marker = std::ranges::find_if(
      graph, [&](graph_entry each) { return each.first == 0 && each.second == number; });
  if (marker == graph.end()) throw unreadable_image("its call graph has an unknown layout");
  return {marker + 1, std::ranges::find(marker + 1, graph.end(), 0U, &graph_entry::first)};
}

// Adds `entries` at the end of one list of `section`, which holds a graph.
inline void append_to_list(std::string& section, std::uint32_t number, std::string_view entries) {
  const auto graph = read_all<graph_entry>(section);
  const auto list = list_in(graph, number);
  section.insert((list.data() + list.size() - graph.data()) * sizeof(graph_entry), entries);
}

}  // namespace lanemalloc::detail
