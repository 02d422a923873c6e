// One kernel for all of these tests, in which each thread carries out an order.
#pragma once

#include <cstddef>
#include <lanemalloc/heap_ref.hpp>
#include <vector>

namespace lanemalloc::diagnostics {

enum class verb : unsigned char {
  nothing,
  malloc,
  calloc,
  calloc_square,  // `bytes` elements of that size
  aligned_alloc,  // to `other`
  realloc,
  free,
  usable_size,     // into `other`
  fill,            // `bytes` bytes with the value `other`
  count_others,    // of `bytes` bytes, those that are not the value `other`, into `bytes`
  malloc_and_use,  // with no test for null
};

struct order {
  verb what = verb::nothing;
  unsigned char* block = nullptr;
  std::size_t bytes = 0;
  std::size_t other = 0;
};

LANEMALLOC_HOST_DEVICE inline void carry_out(heap_ref heap, order& own) {
  void* block = own.block;
  const auto value = static_cast<unsigned char>(own.other);
  if (own.what == verb::malloc || own.what == verb::malloc_and_use) block = heap.malloc(own.bytes);
  if (own.what == verb::calloc) block = heap.calloc(own.bytes, 1);
  if (own.what == verb::calloc_square) block = heap.calloc(own.bytes, own.bytes);
  if (own.what == verb::aligned_alloc) block = heap.aligned_alloc(own.other, own.bytes);
  if (own.what == verb::realloc) block = heap.realloc(block, own.bytes);
  if (own.what == verb::free) heap.free(block);
  if (own.what == verb::usable_size) own.other = heap.usable_size(block);
  own.block = static_cast<unsigned char*>(block);

  if (own.what == verb::malloc_and_use) *static_cast<volatile unsigned char*>(own.block) = 1;
  if (own.what == verb::fill) {
    for (std::size_t index = 0; index < own.bytes; ++index) own.block[index] = value;
  }
  if (own.what == verb::count_others) {
    std::size_t others = 0;
    for (std::size_t index = 0; index < own.bytes; ++index)
      others += own.block[index] != value ? 1 : 0;
    own.bytes = others;
  }
}

// Each platform defines these.

// A CUDA ordinal, or `host_device`.
int tested_device();
// Runs the kernel to its end. False if it faulted, which on the CPU ends the process instead.
bool try_to_run(heap_ref heap, std::vector<order>& orders);
bool copy_to_host(void* to, const void* from, std::size_t bytes);

}  // namespace lanemalloc::diagnostics
