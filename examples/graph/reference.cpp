#include "adjacency.hpp"
#include "demo.hpp"

namespace demo {

graph build_reference(std::uint32_t vertices) {
  graph result{.offsets = {0}, .neighbours = {}};
  auto append = [&](std::uint32_t neighbour) { result.neighbours.push_back(neighbour); };
  for (std::uint32_t vertex = 0; vertex < vertices; ++vertex) {
    for_each_neighbour(vertex, vertices, append);
    result.offsets.push_back(result.neighbours.size());
  }
  return result;
}

}  // namespace demo
