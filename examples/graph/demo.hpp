// The ways in which the demo builds its graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <lanemalloc/heap.hpp>
#include <optional>
#include <string>
#include <vector>

namespace demo {

// Vertex v's neighbours are those from offsets[v] up to offsets[v + 1].
struct graph {
  std::vector<std::size_t> offsets;
  std::vector<std::uint32_t> neighbours;

  std::uint32_t vertices() const { return static_cast<std::uint32_t>(offsets.size() - 1); }
};

struct outcome {
  double milliseconds;  // to build every list and to free it, without the check between
  std::uint32_t wrong_lists;
};

// One CPU thread and std::vector: the result that the others must match.
graph build_reference(std::uint32_t vertices);

outcome build_on_cpu(const graph& expected, const lanemalloc::heap& heap, unsigned threads);

// These three exist only in a build with nvcc, and use GPU 0.
std::optional<std::string> find_gpu();
outcome build_on_gpu(const graph& expected, const lanemalloc::heap& heap);
outcome build_on_gpu_with_cuda_heap(const graph& expected, std::size_t heap_bytes);

}  // namespace demo
