// What the rows hold in the tests of heap::pack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <lanemalloc/heap_ref.hpp>

namespace lanemalloc::test {

LANEMALLOC_HOST_DEVICE inline unsigned char row_byte(std::size_t row, std::size_t at) {
  return static_cast<unsigned char>(((row * 0x9e3779b1U) + (at * 0x85ebca6bU)) >> 13);
}

// An empty row gets no block.
LANEMALLOC_HOST_DEVICE inline void* make_row(heap_ref heap, std::size_t row, std::size_t bytes) {
  auto* const block = bytes == 0 ? nullptr : static_cast<unsigned char*>(heap.malloc(bytes));
  for (std::size_t at = 0; block != nullptr && at < bytes; ++at) block[at] = row_byte(row, at);
  return block;
}

// Calls `make_row` for each row, on the device that is tested.
void make_rows(heap_ref heap, const std::int64_t* lengths, std::size_t rows,
               std::size_t element_bytes, void** blocks, void* stream = nullptr);

}  // namespace lanemalloc::test
