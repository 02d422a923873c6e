// heap::pack on the GPU.
#include <lanemalloc/heap.hpp>
#include <memory>
#include <thread>
#include <vector>

#include "support/cuda.hpp"

namespace lanemalloc::test {

constexpr int pack_device = 0;

template <class T>
class device_array {
 public:
  explicit device_array(const std::vector<T>& values) : count_(values.size()) {
    void* memory = nullptr;
    EXPECT_CUDA(cudaMalloc(&memory, count_ * sizeof(T)));
    memory_.reset(static_cast<T*>(memory));
    EXPECT_CUDA(cudaMemcpy(memory, values.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
    EXPECT_CUDA(cudaDeviceSynchronize());
  }

  T* get() const { return memory_.get(); }
  std::vector<T> read() const {
    std::vector<T> values(count_);
    EXPECT_CUDA(cudaMemcpy(values.data(), get(), count_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  std::size_t count_;
  std::unique_ptr<T, cudaError_t (*)(void*)> memory_{nullptr, cudaFree};
};

}  // namespace lanemalloc::test

#include "heap/pack_suite.hpp"

namespace lanemalloc::test {
namespace {

// The long row keeps the kernel running while `pack` is called, and makes the heap grow.
TEST_F(pack, follows_the_work_of_its_stream_on_several_threads) {
  row_lengths lengths = random_lengths(300'000, 200);
  lengths.back() = 2 * mib;
  const std::vector<unsigned char> expected = expected_values(lengths, 1);
  const auto in_own_stream = [&] {
    const device_array<std::int64_t> counts(lengths);
    const device_array<void*> blocks(std::vector<void*>(lengths.size()));
    const device_array<int> offsets(std::vector<int>(lengths.size() + 1));
    const device_array<unsigned char> values(std::vector<unsigned char>(expected.size()));
    cudaStream_t stream = nullptr;
    ASSERT_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    make_rows(owner->ref(), counts.get(), lengths.size(), 1, blocks.get(), stream);
    const ragged_rows rows(reinterpret_cast<char**>(blocks.get()), counts.get(), lengths.size(),
                           offsets.get());
    EXPECT_EQ(
        owner->pack(rows, [&](std::size_t) { return values.get(); }, stream), expected.size());
    EXPECT_CUDA(cudaStreamSynchronize(stream));
    EXPECT_TRUE(values.read() == expected);
    EXPECT_CUDA(cudaStreamDestroy(stream));
  };
  // The second time, no kernel has to be loaded, which would wait for the others.
  for (int round = 0; round < 2; ++round) {
    std::thread other(in_own_stream);
    in_own_stream();
    other.join();
    EXPECT_EQ(owner->stats().live_blocks, 0U);
  }
}

TEST_F(pack, refuses_a_stream_that_is_being_captured_and_leaves_the_capture_whole) {
  const device_array<int> offsets({0});
  ragged_rows none;
  none.offsets = offsets.get();
  none.offset_bytes = sizeof(int);
  cudaStream_t stream = nullptr;
  ASSERT_CUDA(cudaStreamCreate(&stream));
  ASSERT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT_THAT(error_from([&] { owner->pack(none, [](std::size_t) { return nullptr; }, stream); }),
              HasSubstr("being captured"));
  cudaGraph_t graph = nullptr;
  ASSERT_CUDA(cudaStreamEndCapture(stream, &graph));
  EXPECT_CUDA(cudaGraphDestroy(graph));
  EXPECT_CUDA(cudaStreamDestroy(stream));
}

}  // namespace
}  // namespace lanemalloc::test
