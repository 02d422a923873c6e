// The explicit API on a real GPU, and with it what the runtime assumes of the real driver.
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <lanemalloc/lanemalloc.hpp>
#include <optional>
#include <thread>
#include <vector>

#include "support/cuda.hpp"
#include "support/gpu.hpp"

namespace lanemalloc::test {
namespace {

constexpr std::size_t mib = std::size_t{1} << 20;
constexpr unsigned block_count = 1U << 16;
constexpr unsigned block_bytes = 1024;  // 64 MiB in all: more than a heap starts with

__device__ unsigned* blocks[2][block_count];
__device__ unsigned errors;
__device__ void* single_block;

__device__ unsigned long long now_ns() {
  unsigned long long time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// Waits until `*gate` is set, or the time is up.
__global__ void hold(const volatile int* gate, unsigned milliseconds) {
  const unsigned long long end = now_ns() + milliseconds * 1'000'000ULL;
  while (gate == nullptr || *gate == 0) {
    if (now_ns() > end) return;
  }
}

__global__ void fill(heap_ref heap, unsigned set) {
  const unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned* block = blocks[set][id] = static_cast<unsigned*>(heap.malloc(block_bytes));
  if (block == nullptr) {
    atomicAdd(&errors, 1);
    return;
  }
  block[0] = block[block_bytes / 4 - 1] = id + set;
}

__global__ void check_and_free(heap_ref heap, unsigned set) {
  const unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned* block = blocks[set][id];
  if (block == nullptr || block[0] != id + set || block[block_bytes / 4 - 1] != id + set) {
    atomicAdd(&errors, 1);
  }
  heap.free(block);
}

__global__ void take_one(heap_ref heap, std::size_t bytes) { single_block = heap.malloc(bytes); }

template <class T>
T read(const T& symbol) {
  T value{};
  EXPECT_EQ(cudaMemcpyFromSymbol(&value, symbol, sizeof value), cudaSuccess);
  return value;
}

char* malloc_on_device(const heap& owner, std::size_t bytes) {
  take_one<<<1, 1>>>(owner.ref(), bytes);
  return static_cast<char*>(read(single_block));
}

class gpu_heap : public testing::Test {
 protected:
  void SetUp() override {
    LANEMALLOC_SKIP_WITHOUT_GPU();
    const unsigned none = 0;
    ASSERT_CUDA(cudaMemcpyToSymbol(errors, &none, sizeof none));
    // Loading a kernel lazily may wait for those that run, which would undo the tests' overlaps.
    cudaFuncAttributes attributes{};
    ASSERT_CUDA(cudaFuncGetAttributes(&attributes, hold));
    ASSERT_CUDA(cudaFuncGetAttributes(&attributes, fill));
  }

  static void start_filling(const heap& owner, cudaStream_t stream = nullptr, unsigned set = 0) {
    fill<<<block_count / 256, 256, 0, stream>>>(owner.ref(), set);
  }

  static void expect_filled(const heap& owner, unsigned set = 0) {
    ASSERT_CUDA(cudaDeviceSynchronize());
    const statistics full = owner.stats();
    EXPECT_EQ(full.live_blocks, block_count);
    EXPECT_EQ(full.live_bytes, std::size_t{block_count} * block_bytes);
    EXPECT_GE(full.peak_bytes, full.live_bytes);
    EXPECT_GT(full.mapped_bytes, full.peak_bytes);
    EXPECT_GE(full.growths, 1U);
    EXPECT_EQ(full.failed_requests, 0U);
    check_and_free<<<block_count / 256, 256>>>(owner.ref(), set);
    EXPECT_EQ(read(errors), 0U);
    EXPECT_EQ(owner.stats().live_blocks, 0U);
  }

  // The kernel that needs growth starts late, so that this thread is well inside `busy` by then.
  static void expect_growth_during(const std::function<void()>& busy,
                                   cudaStream_t stream = nullptr) {
    const heap owner;
    hold<<<1, 1, 0, stream>>>(nullptr, 30);
    start_filling(owner, stream);
    busy();
    expect_filled(owner);
  }
};

TEST_F(gpu_heap, starts_small) {
  const std::size_t before = free_memory();
  const heap owner;
  EXPECT_EQ(owner.device(), 0);
  EXPECT_EQ(owner.stats().mapped_bytes, 16 * mib);
  EXPECT_GE(free_memory() + 32 * mib, before);
}

TEST_F(gpu_heap, grows_during_a_device_sync) {
  expect_growth_during([] { ASSERT_CUDA(cudaDeviceSynchronize()); });
}

TEST_F(gpu_heap, grows_during_a_blocking_copy) {
  expect_growth_during([] { EXPECT_EQ(read(errors), 0U); });
}

TEST_F(gpu_heap, grows_during_cuda_free) {
  void* memory = nullptr;
  ASSERT_CUDA(cudaMalloc(&memory, 8 * mib));
  expect_growth_during([&] { ASSERT_CUDA(cudaFree(memory)); });
}

#if CUDART_VERSION >= 12080
TEST_F(gpu_heap, grows_during_a_module_load) {
  expect_growth_during([] {
    const char* ptx =
        ".version 7.0\n.target sm_70\n.address_size 64\n"
        ".visible .global .u32 word = 1;\n.visible .entry nothing() { ret; }\n";
    cudaLibrary_t library = nullptr;
    ASSERT_CUDA(cudaLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    void* word = nullptr;
    ASSERT_CUDA(cudaLibraryGetGlobal(&word, nullptr, library, "word"));  // forces the load
    ASSERT_CUDA(cudaLibraryUnload(library));
  });
}
#endif

TEST_F(gpu_heap, is_made_read_and_grown_during_a_capture_that_stays_valid) {
  cudaStream_t running = nullptr;
  cudaStream_t captured = nullptr;
  ASSERT_CUDA(cudaStreamCreateWithFlags(&running, cudaStreamNonBlocking));
  ASSERT_CUDA(cudaStreamCreate(&captured));
  std::optional<heap> late;
  cudaGraph_t graph = nullptr;
  expect_growth_during(
      [&] {
        ASSERT_CUDA(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
        EXPECT_EQ(late.emplace().stats().live_blocks, 0U);
        start_filling(*late, captured, 1);
        // Only a thread in relaxed mode may wait for another stream during a capture.
        std::thread([&] {
          cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
          ASSERT_CUDA(cudaThreadExchangeStreamCaptureMode(&mode));
          ASSERT_CUDA(cudaStreamSynchronize(running));
        }).join();
        ASSERT_CUDA(cudaStreamEndCapture(captured, &graph));
      },
      running);

  cudaGraphExec_t replay = nullptr;
  ASSERT_CUDA(cudaGraphInstantiate(&replay, graph, 0));
  ASSERT_CUDA(cudaGraphLaunch(replay, captured));
  expect_filled(*late, 1);
  ASSERT_CUDA(cudaGraphExecDestroy(replay));
  ASSERT_CUDA(cudaGraphDestroy(graph));
  ASSERT_CUDA(cudaStreamDestroy(running));
  ASSERT_CUDA(cudaStreamDestroy(captured));
}

TEST_F(gpu_heap, is_made_and_read_without_waiting_for_a_kernel) {
  const heap first;  // which loads the library's kernel, and so does wait
  int* gate = nullptr;
  ASSERT_CUDA(cudaMallocHost(&gate, sizeof *gate));
  *gate = 0;
  hold<<<1, 1>>>(gate, 3000);
  const heap owner;
  EXPECT_EQ(owner.stats().live_blocks, 0U);
  EXPECT_EQ(cudaStreamQuery(nullptr), cudaErrorNotReady);
  *static_cast<volatile int*>(gate) = 1;
  ASSERT_CUDA(cudaDeviceSynchronize());
  ASSERT_CUDA(cudaFreeHost(gate));
}

TEST_F(gpu_heap, grows_while_another_is_destroyed) {
  std::optional<heap> other(std::in_place);
  expect_growth_during([&] { other.reset(); });
}

TEST_F(gpu_heap, several_are_independent) {
  const heap first;
  const heap second;
  start_filling(first, nullptr, 0);
  start_filling(second, nullptr, 1);
  expect_filled(first, 0);
  expect_filled(second, 1);
}

TEST_F(gpu_heap, destruction_waits_for_a_kernel_that_still_needs_it) {
  {
    const heap owner;
    hold<<<1, 1>>>(nullptr, 30);
    start_filling(owner);
  }
  EXPECT_EQ(read(errors), 0U);
}

TEST_F(gpu_heap, a_scope_keeps_its_blocks_while_the_last_one_ends_in_another_stream) {
  const heap arena;
  cudaStream_t slow = nullptr;
  cudaStream_t quick = nullptr;
  ASSERT_CUDA(cudaStreamCreateWithFlags(&slow, cudaStreamNonBlocking));
  ASSERT_CUDA(cudaStreamCreateWithFlags(&quick, cudaStreamNonBlocking));
  {
    const scoped_heap scope(arena, slow);
    hold<<<1, 1, 0, slow>>>(nullptr, 30);
  }
  {
    const scoped_heap scope(arena, quick);
    start_filling(arena, quick);
    expect_filled(arena);
  }
  ASSERT_CUDA(cudaStreamDestroy(slow));
  ASSERT_CUDA(cudaStreamDestroy(quick));
}

TEST_F(gpu_heap, copies_and_memsets_cross_mappings) {
  const heap owner;
  constexpr std::size_t bytes = 160 * mib;  // longer than any one mapping
  char* block = malloc_on_device(owner, bytes);
  ASSERT_NE(block, nullptr);
  ASSERT_CUDA(cudaMemset(block, 1, bytes));
  std::vector<char> host(bytes);
  ASSERT_CUDA(cudaMemcpy(host.data(), block, bytes, cudaMemcpyDefault));
  EXPECT_EQ(static_cast<std::size_t>(std::count(host.begin(), host.end(), 1)), bytes);

  host.back() = 2;
  ASSERT_CUDA(cudaMemcpy(block, host.data(), bytes, cudaMemcpyHostToDevice));
  ASSERT_CUDA(cudaMemcpy(host.data(), block + bytes - 1, 1, cudaMemcpyDeviceToHost));
  EXPECT_EQ(host.front(), 2);
}

TEST_F(gpu_heap, a_request_that_the_card_cannot_meet_keeps_nothing) {
  const heap owner;
  ASSERT_NE(malloc_on_device(owner, 16), nullptr);
  void* ballast = nullptr;
  ASSERT_CUDA(cudaMalloc(&ballast, free_memory() - 512 * mib));
  EXPECT_EQ(malloc_on_device(owner, 1024 * mib), nullptr);
  EXPECT_EQ(owner.stats().mapped_bytes, 16 * mib);
  EXPECT_EQ(owner.stats().failed_requests, 1U);
  EXPECT_NE(malloc_on_device(owner, 384 * mib), nullptr);
  ASSERT_CUDA(cudaFree(ballast));
}

TEST_F(gpu_heap, gives_its_memory_back_after_a_device_reset) {
  const std::size_t before = free_memory();
  std::optional<heap> first(options().reserve(1024 * mib));
  std::optional<heap> second(options().reserve(1024 * mib));
  ASSERT_CUDA(cudaDeviceReset());

  testing::internal::CaptureStderr();
  first.reset();  // with no live context
  ASSERT_CUDA(cudaFree(nullptr));
  const heap fresh;
  EXPECT_THROW((void)second->stats(), error);
  second.reset();  // under a new context that has the old one's handle
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");

  EXPECT_GE(free_memory() + 256 * mib, before);
  start_filling(fresh);
  expect_filled(fresh);
}

}  // namespace
}  // namespace lanemalloc::test
