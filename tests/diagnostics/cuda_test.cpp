// What only a GPU has: streams, graphs, and other takers of its memory.
#include "support/cuda.hpp"

#include <cuda_runtime_api.h>

#include <memory>

#include "diagnostics/busy_kernel.hpp"
#include "diagnostics/fixture.hpp"

namespace lanemalloc::diagnostics {
namespace {

using test::free_memory;
using on_gpu = fixture;

using device_memory = std::unique_ptr<void, decltype(&cudaFree)>;

device_memory cuda_malloc(std::size_t bytes) {
  void* memory = nullptr;
  if (cudaMalloc(&memory, bytes) != cudaSuccess) cudaGetLastError();
  return {memory, &cudaFree};
}

TEST_F(on_gpu, a_card_that_others_have_filled_is_named_and_the_heap_recovers) {
  const std::string printed = printed_by(plain(), [](const heap& owner) {
    free_one(owner, take_one(owner, 16));
    const device_memory ballast = cuda_malloc(free_memory() - (56 * mib));
    ASSERT_NE(ballast, nullptr);
    const orders held = take(owner, 1U << 18, 1024);
    EXPECT_GE(held.size() * 1024, 64 * mib * 85 / 100);
    EXPECT_LT(held.size(), 1U << 17);
    run(owner, held, verb::free);
    EXPECT_NE(take_one(owner, 48 * mib), nullptr);
    EXPECT_THAT(owner.verify(), IsEmpty());
  });
  EXPECT_EQ(occurrences(printed, "\n"), 1U) << printed;
  EXPECT_THAT(printed, HasSubstr("The device has no more memory"));
}

TEST_F(on_gpu, cuda_malloc_can_have_what_is_trimmed) {
  const heap owner(plain());
  run(owner, take(owner, 1U << 20, 4096), verb::free);
  const std::size_t wanted = free_memory() + (3900 * mib);
  EXPECT_EQ(cuda_malloc(wanted), nullptr);
  owner.trim();
  EXPECT_LE(owner.stats().mapped_bytes, 64 * mib);
  EXPECT_NE(cuda_malloc(wanted), nullptr);
}

TEST_F(on_gpu, the_host_trims_allocates_and_sets_limits_beside_a_running_kernel) {
  const heap owner(plain());
  int* gate = nullptr;
  ASSERT_CUDA(cudaMallocHost(reinterpret_cast<void**>(&gate), sizeof *gate));
  *gate = 0;
  keep_busy(owner.ref(), {.blocks = 64, .steps = 200'000, .frees = true, .gate = gate}, nullptr);
  std::size_t released = 0;
  for (std::size_t round = 0; round < 100; ++round) {
    void* const block = owner.malloc(300 * mib);
    EXPECT_NE(block, nullptr);
    owner.free(block);
    owner.set_limit((2000 + round) * mib);
    released += owner.trim();
  }
  EXPECT_GE(released, 10'000 * mib);
  EXPECT_EQ(cudaStreamQuery(nullptr), cudaErrorNotReady);
  *static_cast<volatile int*>(gate) = 1;
  EXPECT_EQ(busy_faults(), 0U);
  EXPECT_THAT(owner.verify(), IsEmpty());
  ASSERT_CUDA(cudaFreeHost(gate));
}

TEST_F(on_gpu, reset_keeps_its_place_in_a_stream_and_in_a_graph) {
  // Room for one kernel's blocks, and not for two.
  const heap owner(plain().limit(256 * mib));
  cudaStream_t stream = nullptr;
  ASSERT_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const auto frame = [&] {
    keep_busy(owner.ref(), {.blocks = 20, .steps = 12, .frees = false, .gate = nullptr}, stream);
    owner.reset(stream);
  };
  for (int count = 0; count < 20; ++count) frame();
  // This has to come after them all.
  void* const block = owner.malloc(200 * mib);
  EXPECT_EQ(cudaStreamQuery(stream), cudaSuccess);
  EXPECT_NE(block, nullptr);
  owner.free(block);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  ASSERT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  frame();
  ASSERT_CUDA(cudaStreamEndCapture(stream, &graph));
  ASSERT_CUDA(cudaGraphInstantiate(&replay, graph, 0));
  for (int count = 0; count < 20; ++count) ASSERT_CUDA(cudaGraphLaunch(replay, stream));
  EXPECT_THAT(owner.verify(), IsEmpty());
  EXPECT_EQ(busy_faults(), 0U);
  EXPECT_EQ(owner.stats().live_blocks + owner.stats().invalid_frees, 0U);
  ASSERT_CUDA(cudaGraphExecDestroy(replay));
  ASSERT_CUDA(cudaGraphDestroy(graph));
  ASSERT_CUDA(cudaStreamDestroy(stream));
}

}  // namespace
}  // namespace lanemalloc::diagnostics
