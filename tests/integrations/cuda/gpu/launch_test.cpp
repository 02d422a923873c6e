// Each way of launching attaches, if it comes first.
#include <dlfcn.h>

#include <array>
#include <latch>
#include <memory>
#include <thread>

#include "support.hpp"

namespace lanemalloc::test {
namespace {

class first_launch : public detached_test {
 protected:
  void SetUp() override {
    detached_test::SetUp();
    if (IsSkipped() || HasFailure()) return;
    table_ = std::make_unique<block_table>(threads);
    arguments_ = {static_cast<void*>(&table_->blocks), &table_->count, &table_->bytes};
    EXPECT_CUDA(cudaStreamCreate(&stream_));
  }

  [[nodiscard]] const block_table& table() const { return *table_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  void** arguments() { return arguments_.data(); }

  void run(cudaGraph_t graph) const {
    cudaGraphExec_t executable = nullptr;
    ASSERT_EQ(cudaGraphInstantiate(&executable, graph, 0), cudaSuccess);
    EXPECT_CUDA(cudaGraphLaunch(executable, stream_));
  }

  void expect_served() const { table_->expect_full_then_free(first_unit()); }

  static constexpr unsigned threads = 128;

 private:
  std::unique_ptr<block_table> table_;
  std::array<void*, 3> arguments_{};
  cudaStream_t stream_ = nullptr;
};

TEST_F(first_launch, by_function_keeps_a_pending_error) {
  EXPECT_EQ(cudaSetDevice(1000), cudaErrorInvalidDevice);
  EXPECT_CUDA(cudaLaunchKernel(first_unit().take_kernel, 1, threads, arguments(), 0, stream()));
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
  expect_served();
}

TEST_F(first_launch, cooperative) {
  EXPECT_CUDA(
      cudaLaunchCooperativeKernel(first_unit().take_kernel, 1, threads, arguments(), 0, stream()));
  expect_served();
}

TEST_F(first_launch, with_a_configuration) {
  cudaLaunchConfig_t config{};
  config.gridDim = 1;
  config.blockDim = threads;
  EXPECT_CUDA(cudaLaunchKernelExC(&config, first_unit().take_kernel, arguments()));
  expect_served();
}

TEST_F(first_launch, through_the_driver) {
  using launcher = int(cudaFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                       unsigned, cudaStream_t, void**, void**);
  auto* launch =
      reinterpret_cast<launcher*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel"));
  cudaFunction_t function = nullptr;
  EXPECT_CUDA(cudaGetFuncBySymbol(&function, first_unit().take_kernel));
  EXPECT_EQ(launch(function, 1, 1, 1, threads, 1, 1, 0, stream(), arguments(), nullptr), 0);
  expect_served();
}

TEST_F(first_launch, captured_adds_only_its_own_node) {
  cudaGraph_t graph = nullptr;
  EXPECT_CUDA(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeGlobal));
  table().take(first_unit(), stream());
  ASSERT_EQ(cudaStreamEndCapture(stream(), &graph), cudaSuccess);
  size_t nodes = 0;
  EXPECT_CUDA(cudaGraphGetNodes(graph, nullptr, &nodes));
  EXPECT_EQ(nodes, 1);
  run(graph);
  expect_served();
}

TEST_F(first_launch, spares_the_capture_of_another_thread) {
  cudaStream_t other = nullptr;
  cudaGraph_t graph = nullptr;
  EXPECT_CUDA(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  EXPECT_CUDA(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeGlobal));
  std::thread([&] { table().take(first_unit(), other); }).join();
  EXPECT_CUDA(cudaStreamEndCapture(stream(), &graph));
  expect_served();
}

TEST_F(first_launch, in_a_graph_built_by_hand) {
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaKernelNodeParams launch{};
  launch.func = const_cast<void*>(first_unit().take_kernel);
  launch.gridDim = 1;
  launch.blockDim = threads;
  launch.kernelParams = arguments();
  EXPECT_CUDA(cudaGraphCreate(&graph, 0));
  EXPECT_CUDA(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
  run(graph);
  expect_served();
}

TEST_F(first_launch, from_several_threads_at_once) {
  const std::vector<block_table> tables(8);
  std::latch start(std::ssize(tables));
  {
    std::vector<std::jthread> launchers;
    launchers.reserve(tables.size());
    for (const block_table& each : tables) {
      launchers.emplace_back([&] {
        start.arrive_and_wait();
        each.take(second_unit(), cudaStreamPerThread);
        EXPECT_CUDA(cudaStreamSynchronize(cudaStreamPerThread));
      });
    }
  }
  for (const block_table& each : tables) each.expect_full_then_free(first_unit());
}

}  // namespace
}  // namespace lanemalloc::test
