#include <algorithm>
#include <cstring>
#include <lanemalloc/heap.hpp>
#include <thread>

#include "diagnostics/kernels.hpp"

namespace lanemalloc::diagnostics {

int tested_device() { return host_device; }

bool try_to_run(heap_ref heap, std::vector<order>& orders) {
  const std::size_t workers = std::min<std::size_t>(orders.size(), 4);
  std::vector<std::jthread> running;
  running.reserve(workers);
  for (std::size_t first = 0; first < workers; ++first) {
    running.emplace_back([&orders, heap, first, workers] {
      for (std::size_t index = first; index < orders.size(); index += workers) {
        carry_out(heap, orders[index]);
      }
    });
  }
  return true;
}

bool copy_to_host(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
  return true;
}

}  // namespace lanemalloc::diagnostics
