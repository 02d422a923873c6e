// How the kernels of heap::pack are loaded and launched, on the fake driver.
#include <array>
#include <atomic>

#include "driver/cuda/api.hpp"
#include "heap/pack.hpp"
#include "support/fake_cuda/fixture.hpp"

namespace lanemalloc::test {
namespace {

class pack_module : public fake_cuda_test {
 protected:
  void SetUp() override {
    fake_cuda::power_on();
    fake_cuda::enter_primary_context(0);
    // The fake refuses a wait for the default stream.
    ASSERT_EQ(detail::cuda::start(0).stream_create(&stream_, detail::cuda::stream_non_blocking),
              detail::cuda::success);
    const detail::pack_kernels& all = detail::embedded_pack_kernels();
    for (const detail::kernel& step : {all.scan, all.copy, all.free}) {
      fake_cuda::define_kernel(step.name, [step](void** arguments) { step.on_host(*arguments); });
    }
  }

  void TearDown() override {
    detail::cuda::start(0).stream_destroy(stream_);
    fake_cuda_test::TearDown();
  }

  int packed(const heap& owner, int* block) const {
    const int length = 1;
    std::array<int, 2> offsets{};
    alignas(16) int value = 0;
    owner.pack({&block, &length, 1, offsets.data()}, [&](std::size_t) { return &value; }, stream_);
    return value;
  }

  static int* block_with(const heap& owner, int value) {
    return new (owner.ref().malloc(sizeof value)) int(value);
  }

 private:
  detail::cuda::stream stream_ = nullptr;
};

TEST_F(pack_module, is_loaded_by_the_first_pack_and_serves_all_the_heaps_of_a_context) {
  const heap first;
  const heap second;
  static std::atomic<int> loads;
  loads = 0;
  fake_cuda::set_hook([](std::string_view call) {
    if (call == "cuModuleLoadData") ++loads;
    return 0;
  });
  EXPECT_EQ(packed(first, block_with(first, 7)), 7);
  EXPECT_EQ(packed(second, block_with(second, 8)), 8);
  EXPECT_EQ(loads, 1);
}

TEST_F(pack_module, a_failed_call_frees_nothing_and_can_be_repeated) {
  constexpr int unknown_error = 999;
  for (const char* call : {"cuModuleGetFunction", "cuLaunchKernel", "cuMemcpyDtoHAsync_v2"}) {
    const heap owner;
    int* const block = block_with(owner, 7);
    fail_every(call, unknown_error);
    EXPECT_THAT(error_from([&] { packed(owner, block); }),
                testing::HasSubstr(std::string(call, 12)));
    fake_cuda::set_hook({});
    EXPECT_EQ(packed(owner, block), 7);
    EXPECT_EQ(owner.stats().live_blocks, 0U);
  }
}

}  // namespace
}  // namespace lanemalloc::test
