#include "heap/pack_rows.hpp"

namespace lanemalloc::test {
namespace {

__global__ void make_each_row(heap_ref heap, const std::int64_t* lengths, std::size_t rows,
                              std::size_t element_bytes, void** blocks) {
  const std::size_t row = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (row < rows) blocks[row] = make_row(heap, row, lengths[row] * element_bytes);
}

}  // namespace

void make_rows(heap_ref heap, const std::int64_t* lengths, std::size_t rows,
               std::size_t element_bytes, void** blocks, void* stream) {
  make_each_row<<<(rows / 128) + 1, 128, 0, static_cast<cudaStream_t>(stream)>>>(
      heap, lengths, rows, element_bytes, blocks);
}

}  // namespace lanemalloc::test
