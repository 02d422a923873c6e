// The demo on the CPU platform, where a thread stands for a wave of one lane.
#include <chrono>
#include <thread>

#include "adjacency.hpp"
#include "demo.hpp"

namespace demo {
namespace {

// Returns the milliseconds that `threads` threads took to visit every vertex.
template <class Visitor>
double for_each_vertex(std::uint32_t vertices, unsigned threads, Visitor visit) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> team;
  team.reserve(threads);
  for (unsigned first = 0; first < threads; ++first) {
    team.emplace_back([=] {
      for (std::uint32_t vertex = first; vertex < vertices; vertex += threads) visit(vertex);
    });
  }
  for (std::thread& member : team) member.join();
  const auto elapsed = std::chrono::steady_clock::now() - start;
  return std::chrono::duration<double, std::milli>(elapsed).count();
}

}  // namespace

outcome build_on_cpu(const graph& expected, const lanemalloc::heap& heap, unsigned threads) {
  const std::uint32_t vertices = expected.vertices();
  const lanemalloc_heap shared{heap.ref()};
  std::vector<adjacency_list> lists(vertices);

  outcome result{};
  result.milliseconds = for_each_vertex(vertices, threads, [&](std::uint32_t vertex) {
    lists[vertex] = build_list(shared, vertex, vertices);
  });
  for (std::uint32_t vertex = 0; vertex < vertices; ++vertex) {
    const std::size_t begin = expected.offsets[vertex];
    const std::size_t count = expected.offsets[vertex + 1] - begin;
    if (!list_equals(lists[vertex], expected.neighbours.data() + begin, count))
      ++result.wrong_lists;
  }
  result.milliseconds += for_each_vertex(
      vertices, threads, [&](std::uint32_t vertex) { shared.free(lists[vertex].neighbours); });
  return result;
}

}  // namespace demo
