// Times heap::pack on rows of several shapes, beside a plain copy of as many bytes.
#include <cstdio>
#include <lanemalloc/lanemalloc.hpp>

#include "batch.cuh"
#include "timings.hpp"

namespace bench {
namespace {

struct row_shape {
  const char* name;
  std::uint32_t rows;
  std::uint32_t least_bytes;
  std::uint32_t most_bytes;
};

constexpr row_shape row_shapes[] = {
    {"1 KiB", 1U << 20, 1024, 1024},       {"1 B to 2 KiB", 1U << 20, 1, 2048},
    {"1 to 128 B", 1U << 24, 1, 128},      {"0 to 16 B", 1U << 24, 0, 16},
    {"1 B to 128 MiB", 16, 1, 128U << 20}, {"1 to 128 B", 1000, 1, 128}};

__device__ char end_mark(std::uint32_t row) { return static_cast<char>(1 + row % 127); }

__global__ void make_rows(lanemalloc::heap_ref heap, row_shape shape, char** blocks, int* lengths) {
  const std::uint32_t row = thread_index();
  if (row >= shape.rows) return;
  const std::uint32_t bytes =
      shape.least_bytes + scale(scramble(row), shape.most_bytes - shape.least_bytes + 1);
  char* const block = static_cast<char*>(heap.malloc(bytes));
  if (block != nullptr && bytes != 0) block[0] = block[bytes - 1] = end_mark(row);
  blocks[row] = block;
  lengths[row] = static_cast<int>(bytes);
}

__global__ void check_rows(std::uint32_t rows, const int* lengths, const long long* offsets,
                           const char* values, tally* totals) {
  const std::uint32_t row = thread_index();
  if (row >= rows) return;
  const long long start = offsets[row];
  const long long end = offsets[row + 1];
  if (end - start != lengths[row] ||
      (end != start && (values[start] != end_mark(row) || values[end - 1] != end_mark(row)))) {
    atomicAdd(&totals->corrupt, word{1});
  }
}

void time_pack(const row_shape& shape) {
  const lanemalloc::heap heap(lanemalloc::options().device(0));
  const std::size_t room = std::size_t{shape.rows} * shape.most_bytes;
  const auto blocks = make_zeroed<char*>(shape.rows);
  const auto lengths = make_zeroed<int>(shape.rows);
  const auto offsets = make_zeroed<long long>(shape.rows + 1);
  const auto values = make_zeroed<char>(room);
  const auto copied = make_zeroed<char>(room);
  const auto totals = make_zeroed<tally>(1);
  lanemalloc::ragged_rows rows(blocks.get(), lengths.get(), shape.rows, offsets.get());
  const unsigned count = blocks_for(shape.rows, 256);

  const stopwatch watch;
  std::size_t bytes = 0;
  const auto pack = [&] { bytes = heap.pack(rows, [&](std::size_t) { return values.get(); }); };
  timings keeping;
  timings freeing;
  timings copies;
  while (copies.count() < workload().rounds) {
    make_rows<<<count, 256>>>(heap.ref(), shape, blocks.get(), lengths.get());
    for (const bool frees : {false, true}) {
      rows.frees = frees;
      check(cudaMemset(values.get(), 0, room));
      (frees ? freeing : keeping).add(watch.microseconds_of(pack));
      check_rows<<<count, 256>>>(shape.rows, lengths.get(), offsets.get(), values.get(),
                                 totals.get());
    }
    copies.add(watch.microseconds_of([&] {
      check(cudaMemcpyAsync(copied.get(), values.get(), bytes, cudaMemcpyDeviceToDevice));
    }));
  }
  if (read(totals).corrupt != 0) throw std::runtime_error("some rows are wrong");
  if (heap.stats().live_blocks != 0) throw std::runtime_error("some blocks were not freed");
  std::printf("%-16s%10u%10.1f%10.1f%14.1f%10.1f%11.0f%%\n", shape.name, shape.rows,
              static_cast<double>(bytes) / (1 << 20), freeing.median(), keeping.median(),
              copies.median(), 100 * copies.median() / freeing.median());
}

}  // namespace
}  // namespace bench

int main() try {
  cudaDeviceProp properties{};
  bench::check(cudaGetDeviceProperties(&properties, 0));
  std::printf("%s; median microseconds\n%-16s%10s%10s%10s%14s%10s%12s\n", properties.name,
              "each row", "rows", "MiB", "pack", "not freeing", "copy", "copy/pack");
  for (const bench::row_shape& shape : bench::row_shapes) bench::time_pack(shape);
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
