// What the GPU tests of the drop-in share.
#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <lanemalloc/device_heap.hpp>
#include <vector>

#include "kernels.hpp"
#include "support/cuda.hpp"
#include "support/gpu.hpp"

namespace lanemalloc::test {

inline void synchronize() {
  EXPECT_CUDA(cudaGetLastError());
  EXPECT_CUDA(cudaDeviceSynchronize());
}

// Attaches, so a test of attaching calls it only after its launch.
inline std::uint64_t live_blocks() { return device_heap().stats().live_blocks; }

// A table of blocks in device memory. A reset, or the end of the process, frees it.
struct block_table {
  block_table() : block_table(2000) {}
  explicit block_table(unsigned block_count, size_t block_bytes = 400)
      : count(block_count), bytes(block_bytes) {
    EXPECT_CUDA(cudaMalloc(reinterpret_cast<void**>(&blocks), count * sizeof(void*)));
    EXPECT_CUDA(cudaMemset(static_cast<void*>(blocks), 0, count * sizeof(void*)));
    EXPECT_CUDA(cudaDeviceSynchronize());
  }

  void take(const block_kernels& kernels, cudaStream_t stream = nullptr) const {
    kernels.take(blocks, count, bytes, stream);
  }

  [[nodiscard]] std::vector<void*> read() const {
    synchronize();
    std::vector<void*> copy(count);
    EXPECT_CUDA(cudaMemcpy(static_cast<void*>(copy.data()), static_cast<void*>(blocks),
                           count * sizeof(void*), cudaMemcpyDeviceToHost));
    return copy;
  }

  [[nodiscard]] unsigned nulls() const {
    const std::vector<void*> all = read();
    // NOLINTNEXTLINE(modernize-use-ranges): nvcc compiles this as C++17.
    return std::count(all.begin(), all.end(), nullptr);
  }

  // Every block is there and intact, and it is lanemalloc's heap that they go back to.
  void expect_full_then_free(const block_kernels& kernels) const {
    EXPECT_EQ(nulls(), 0) << "allocations failed";
    const std::uint64_t before = live_blocks();
    kernels.give_back(blocks, count, bytes, nullptr);
    EXPECT_EQ(nulls(), count) << "blocks were overwritten";
    EXPECT_EQ(before - live_blocks(), count);
  }

  void** blocks = nullptr;
  unsigned count;
  size_t bytes;
};

// After a fault only a reset keeps the later tests from failing too.
class override_test : public gpu_test {
 protected:
  void TearDown() override {
    if (HasFailure()) cudaDeviceReset();
  }
};

// Starts with no context and no heap.
class detached_test : public override_test {
 protected:
  void SetUp() override {
    LANEMALLOC_SKIP_WITHOUT_GPU();
    EXPECT_CUDA(cudaDeviceReset());
  }
};

}  // namespace lanemalloc::test
