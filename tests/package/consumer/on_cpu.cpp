// Needs the headers, the library and the service thread: the block is larger than a new heap.
#include <cstdio>
#include <lanemalloc/heap.hpp>

int main() try {
  constexpr std::size_t bytes = std::size_t{64} << 20;
  const lanemalloc::heap heap(lanemalloc::options().device(lanemalloc::host_device));
  auto* block = static_cast<char*>(heap.ref().malloc(bytes));
  if (block == nullptr) throw std::runtime_error("malloc returned NULL");
  block[bytes - 1] = 1;
  if (heap.stats().live_blocks != 1) throw std::runtime_error("the block was not counted");
  heap.ref().free(block);
  if (heap.stats().live_blocks != 0) throw std::runtime_error("the block was not freed");
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
