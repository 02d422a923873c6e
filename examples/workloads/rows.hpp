// Two ways to make rows whose lengths are known only once they have been computed. Both call
// `make_row(row, out)`, which calls `out(element)` for each element, and both give the same result.
#pragma once

#include <lanemalloc/vector.hpp>

#include "harness.hpp"

namespace workloads {

// A matrix in CSR form, or a dataframe's column of strings.
template <class T>
struct rows_view {
  const std::size_t* offsets;
  const T* elements;

  LANEMALLOC_HOST_DEVICE const T* begin(std::size_t row) const { return elements + offsets[row]; }
  LANEMALLOC_HOST_DEVICE const T* end(std::size_t row) const { return elements + offsets[row + 1]; }
  LANEMALLOC_HOST_DEVICE std::uint64_t operator()(std::size_t row) const {
    return digest_of(begin(row), end(row) - begin(row));
  }
};

template <class T>
struct packed_rows {
  std::size_t count = 0;
  std::size_t element_count = 0;
  buffer<std::size_t> offsets{nullptr, nullptr};
  buffer<T> elements{nullptr, nullptr};

  packed_rows() = default;
  // The caller puts each row's length in `offsets`, and then calls `allocate_elements`.
  packed_rows(const machine& where, std::size_t rows)
      : count(rows), offsets(where.allocate<std::size_t>(rows + 1)) {}

  void allocate_elements(const machine& where) {
    element_count = where.scan(offsets.get(), count);
    elements = where.allocate<T>(element_count);
  }

  packed_rows copy_to(const machine& where) const {
    packed_rows copy;
    copy.count = count;
    copy.element_count = element_count;
    copy.offsets = where.upload(offsets.get(), count + 1);
    copy.elements = where.upload(elements.get(), element_count);
    return copy;
  }

  rows_view<T> view() const { return {offsets.get(), elements.get()}; }
};

// With no heap: compute every row to learn its length, allocate, and compute it again. The compiler
// drops from the first pass whatever does not affect a length.
template <class T, class MakeRow>
packed_rows<T> count_then_fill(const machine& where, std::size_t rows, MakeRow make_row) {
  packed_rows<T> result(where, rows);
  std::size_t* const offsets = result.offsets.get();
  where.for_each(rows, [=] LANEMALLOC_HOST_DEVICE(std::size_t row) {
    std::size_t length = 0;
    make_row(row, [&](T) { ++length; });
    offsets[row] = length;
  });
  result.allocate_elements(where);
  T* const elements = result.elements.get();
  where.for_each(rows, [=] LANEMALLOC_HOST_DEVICE(std::size_t row) {
    T* next = elements + offsets[row];
    make_row(row, [&](T element) { *next++ = element; });
  });
  return result;
}

// Copies the blocks together, and frees them.
template <class T>
packed_rows<T> pack(const machine& where, const lanemalloc::heap& heap, T* const* blocks,
                    const std::size_t* lengths, std::size_t rows) {
  packed_rows<T> result(where, rows);
  result.element_count =
      heap.pack({blocks, lengths, rows, result.offsets.get()}, [&](std::size_t elements) {
        result.elements = where.allocate<T>(elements);
        return result.elements.get();
      });
  return result;
}

// CUDA's heap has no such operation.
template <class T>
packed_rows<T> pack(const machine& where, lanemalloc::malloc_heap, T* const* blocks,
                    const std::size_t* lengths, std::size_t rows) {
  packed_rows<T> result(where, rows);
  std::size_t* const offsets = result.offsets.get();
  where.copy(offsets, lengths, rows * sizeof *lengths);
  result.allocate_elements(where);
  T* const elements = result.elements.get();
  where.for_each(rows, [=] LANEMALLOC_HOST_DEVICE(std::size_t row) {
    for (std::size_t i = 0; i < lengths[row]; ++i) elements[offsets[row] + i] = blocks[row][i];
    lanemalloc::malloc_heap::free(blocks[row]);
  });
  return result;
}

// With a heap: compute every row once into a vector, and pack the vectors' blocks.
template <class T, class MakeRow, class Heap>
packed_rows<T> grow_then_pack(const machine& where, std::size_t rows, MakeRow make_row,
                              const Heap& heap, trial::shortage out_of_memory) {
  const auto blocks_owner = where.allocate<T*>(rows);
  const auto lengths_owner = where.allocate<std::size_t>(rows);
  T** const blocks = blocks_owner.get();
  std::size_t* const lengths = lengths_owner.get();
  auto ref = ref_of(heap);
  where.for_each(rows, [=] LANEMALLOC_HOST_DEVICE(std::size_t row) {
    lanemalloc::vector<T, decltype(ref)> grown(ref);
    bool is_whole = true;
    make_row(row, [&](T element) { is_whole = is_whole && grown.push_back(element); });
    if (!is_whole) out_of_memory.report();
    lengths[row] = grown.size();
    blocks[row] = grown.release();
  });
  return pack(where, heap, blocks, lengths, rows);
}

// `input` owns the memory that `make_row` uses.
template <class T, class MakeRow>
problem row_problem(const machine& where, std::size_t rows, MakeRow make_row,
                    const std::shared_ptr<void>& input, digests expected) {
  const auto counted = [&where, rows, make_row, input](trial& attempt) {
    packed_rows<T> result;
    attempt.time([&] { result = count_then_fill<T>(where, rows, make_row); });
    attempt.record(rows, result.view());
  };
  const auto on_heap = [&where, rows, make_row, input](trial& attempt, const auto& heap) {
    packed_rows<T> result;
    attempt.time(
        [&] { result = grow_then_pack<T>(where, rows, make_row, heap, attempt.out_of_memory()); });
    attempt.record(rows, result.view());
  };
  return {std::move(expected), counted, on_heap, on_heap};
}

}  // namespace workloads
