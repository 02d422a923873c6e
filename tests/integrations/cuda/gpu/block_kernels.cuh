// The body of `block_kernels`. Each source that includes it gets kernels of its own.
#pragma once

#include "kernels.hpp"

namespace lanemalloc::test {
namespace {

constexpr unsigned threads_per_block = 256;

__global__ void take_blocks(void** blocks, unsigned count, size_t bytes) {
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (thread >= count) return;
  auto* words = static_cast<unsigned*>(malloc(bytes));
  blocks[thread] = words;
  for (size_t i = 0; words != nullptr && i < bytes / sizeof *words; ++i) words[i] = thread;
}

__global__ void give_back_blocks(void** blocks, unsigned count, size_t bytes) {
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (thread >= count || blocks[thread] == nullptr) return;
  auto* words = static_cast<unsigned*>(blocks[thread]);
  bool intact = true;
  for (size_t i = 0; i < bytes / sizeof *words; ++i) intact &= words[i] == thread;
  operator delete(words);
  if (intact) blocks[thread] = nullptr;
}

template <auto kernel>
void launch(void** blocks, unsigned count, size_t bytes, cudaStream_t stream) {
  const unsigned grid = (count + threads_per_block - 1) / threads_per_block;
  kernel<<<grid, threads_per_block, 0, stream>>>(blocks, count, bytes);
}

block_kernels local_kernels() {
  return {launch<take_blocks>, launch<give_back_blocks>,
          reinterpret_cast<const void*>(take_blocks)};
}

}  // namespace
}  // namespace lanemalloc::test
