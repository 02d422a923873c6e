// The host's side of the drop-in for HIP. The fake GPUs are host memory, so a CPU thread can play a
// kernel that finds the heap in its slot.
#include <hip/hip_runtime_api.h>

#include <functional>
#include <lanemalloc/device_heap.hpp>
#include <lanemalloc/heap_ref.hpp>
#include <lanemalloc/override/slot.hpp>
#include <vector>

#include "driver/hsa/fake_hip.hpp"
#include "driver/hsa/fake_hip_launches.hpp"
#include "driver/hsa/fixture.hpp"

namespace lanemalloc::test {
namespace {

// As in override/unit.hpp.
void* unit_handle;
const detail::slot unit_slot(static_cast<const void*>(&unit_handle), LANEMALLOC_ABI_VERSION);

class hip_drop_in : public fake_hsa_test {
 protected:
  // HIP lists the two GPUs in the other order.
  hip_drop_in() {
    fake_hip::now().pci_buses = {0xc1, 0x1b};
    fake_hip::launches().kernel = [this](int device) {
      blocks.push_back(heap_ref(handle_on(device)).malloc(40 * mib));
    };
  }
  void TearDown() override {
    for (const int device : {0, 1}) {
      fake_hip::now().current = device;
      EXPECT_EQ(hipDeviceReset(), hipSuccess);
    }
    EXPECT_EQ(fake_hip::launches().open_streams, 0);
    fake_hip::now() = {};
    fake_hip::launches() = {};
    fake_hsa_test::TearDown();
  }

  static void* handle_on(int device) {
    return fake_hip::launches().variables[{device, static_cast<const void*>(&unit_handle)}];
  }
  // The block that its kernel got.
  void* launch(hipStream_t stream = nullptr) {
    EXPECT_EQ(hipLaunchKernel(nullptr, {}, {}, nullptr, 0, stream), hipSuccess);
    return blocks.back();
  }

  std::vector<void*> blocks;
};

TEST_F(hip_drop_in, hip_malloc_gets_what_the_heap_holds_free) {
  fake_hip::launches().has_room = [](std::size_t bytes) {
    return fake_hsa::used_bytes(1) + bytes <= 1024 * mib;
  };
  device_heap().free(device_heap().malloc(800 * mib));
  void* memory = nullptr;
  EXPECT_EQ(hipMalloc(&memory, 900 * mib), hipSuccess);
  EXPECT_EQ(hipGetLastError(), hipSuccess);
  EXPECT_EQ(hipMalloc(&memory, 2000 * mib), hipErrorOutOfMemory);
  EXPECT_EQ(hipGetLastError(), hipErrorOutOfMemory);
}

TEST_F(hip_drop_in, the_first_launch_makes_the_heap_and_later_ones_only_launch) {
  EXPECT_THAT(fake_hsa::live_objects(), IsEmpty());
  EXPECT_NE(launch(), nullptr);
  EXPECT_NE(launch(), nullptr);
  EXPECT_EQ(fake_hip::launches().writes, 1);
  EXPECT_EQ(device_heap().device(), amd_device(1));
  EXPECT_EQ(device_heap().stats().live_blocks, 2U);
}

TEST_F(hip_drop_in, every_kind_of_launch_attaches) {
  hipLaunchParams one{};
  const std::function<hipError_t()> kinds[] = {
      [] {
        return hipLaunchCooperativeKernel(static_cast<const void*>(nullptr), {}, {}, nullptr, 0,
                                          nullptr);
      },
      [] { return hipExtLaunchKernel(nullptr, {}, {}, nullptr, 0, nullptr, nullptr, nullptr, 0); },
      [] { return hipGraphLaunch(nullptr, nullptr); }, [] { return hipLaunchByPtr(nullptr); },
      [&] { return hipExtLaunchMultiKernelMultiDevice(&one, 1, 0U); }};
  for (const auto& kind : kinds) {
    EXPECT_EQ(kind(), hipSuccess);
    EXPECT_EQ(hipDeviceReset(), hipSuccess);
  }
  EXPECT_THAT(blocks, AllOf(testing::SizeIs(std::size(kinds)), testing::Each(testing::NotNull())));
}

TEST_F(hip_drop_in, a_launch_attaches_the_device_of_its_stream) {
  hipStream_t stream = nullptr;
  fake_hip::now().current = 1;
  ASSERT_EQ(hipStreamCreateWithFlags(&stream, 0), hipSuccess);
  fake_hip::now().current = 0;
  EXPECT_NE(launch(stream), nullptr);
  EXPECT_EQ(fake_hip::now().current, 0);
  EXPECT_EQ(handle_on(0), nullptr);
  EXPECT_EQ(device_heap(1).ref().handle(), handle_on(1));
  EXPECT_EQ(device_heap(1).device(), amd_device(0));
  EXPECT_THAT(error_from([] { device_heap(2); }), HasSubstr("HIP device 2: HIP lists 2"));
  EXPECT_THAT(error_from([] { device_heap(-7); }), HasSubstr("HIP device -7"));
  EXPECT_EQ(hipStreamDestroy(stream), hipSuccess);
}

TEST_F(hip_drop_in, attaches_during_a_capture_and_leaves_its_mode_alone) {
  fake_hip::launches().is_capturing = true;
  EXPECT_NE(launch(), nullptr);
  EXPECT_EQ(fake_hip::launches().mode, hipStreamCaptureModeGlobal);
  fake_hip::launches().is_capturing = false;
}

TEST_F(hip_drop_in, a_reset_takes_the_heap_from_the_kernels_before_it_goes) {
  launch();
  EXPECT_EQ(hipDeviceReset(), hipSuccess);
  EXPECT_EQ(handle_on(0), nullptr);
  EXPECT_THAT(fake_hsa::live_objects(), IsEmpty());
  EXPECT_NE(launch(), nullptr);
  EXPECT_EQ(device_heap().stats().live_blocks, 1U);
}

TEST_F(hip_drop_in, copies_and_fills_take_heap_pointers_and_never_show_them_to_hip) {
  // More than is staged at once, at odd addresses, on two GPUs.
  constexpr std::size_t bytes = (17 * mib) + 3;
  char* const first = static_cast<char*>(launch()) + 1;
  const heap other(options().device(amd_device(0)));
  char* const second = static_cast<char*>(other.malloc(bytes + 8)) + 5;
  std::string sent(bytes, 'a');
  sent.replace(bytes - 4, 4, "wxyz");
  std::string back(bytes, '?');
  first[bytes] = '!';

  EXPECT_EQ(hipMemcpy(first, sent.data(), bytes, hipMemcpyHostToDevice), hipSuccess);
  EXPECT_FALSE(fake_hsa::has_stale_caches(1));
  EXPECT_EQ(hipMemset(first + 1, 'b', 2), hipSuccess);
  EXPECT_EQ(hipMemsetAsync(first + 3, 'c', 1, nullptr), hipSuccess);
  EXPECT_EQ(hipMemcpyAsync(second, first, bytes, hipMemcpyDeviceToDevice, nullptr), hipSuccess);
  EXPECT_EQ(hipMemcpyWithStream(back.data(), second, bytes, hipMemcpyDefault, nullptr), hipSuccess);
  EXPECT_TRUE(back == sent.replace(1, 3, "bbc"));
  EXPECT_EQ(first[bytes], '!');
  EXPECT_THAT(fake_hip::launches().copied,
              testing::Each(testing::Not(testing::AnyOf<const void*, const void*>(first, second))));
}

TEST_F(hip_drop_in, a_copy_of_heap_memory_follows_its_stream_and_others_are_left_to_hip) {
  int value = 0;
  int* const block = static_cast<int*>(launch());
  std::vector<void*> awaited;
  fake_hip::now().on_wait = [&](const std::string& /*call*/, int /*device*/, void* stream) {
    if (awaited.empty()) *block = 7;
    awaited.push_back(stream);
  };
  EXPECT_EQ(hipMemcpy_spt(&value, block, sizeof value, hipMemcpyDeviceToHost), hipSuccess);
  EXPECT_EQ(value, 7);
  EXPECT_THAT(awaited, testing::Each(hipStreamPerThread));

  awaited.clear();
  int twin = 0;
  EXPECT_EQ(hipMemcpy(&twin, &value, sizeof value, hipMemcpyDefault), hipSuccess);
  EXPECT_EQ(twin, 7);
  EXPECT_EQ(hipMemset(&twin, 0, sizeof twin), hipErrorInvalidValue);
  EXPECT_THAT(awaited, IsEmpty());
  fake_hip::now().on_wait = {};

  EXPECT_EQ(hipDeviceReset(), hipSuccess);
  EXPECT_EQ(hipMemset(block, 0, 1), hipErrorInvalidValue);
}

TEST_F(hip_drop_in, a_copy_of_heap_memory_that_cannot_be_made_says_so) {
  char byte = 0;
  void* const block = launch();
  EXPECT_EQ(hipMemset(block, 0, ~std::size_t{0}), hipErrorInvalidValue);
  EXPECT_EQ(hipMemcpy(&byte, block, ~std::size_t{0}, hipMemcpyDefault), hipErrorInvalidValue);
  EXPECT_EQ(hipMemcpy(nullptr, block, 1, hipMemcpyDefault), hipErrorInvalidValue);
  EXPECT_EQ(hipMemcpy(block, nullptr, 1, hipMemcpyDefault), hipErrorInvalidValue);

  fake_hip::now().has_faulted = true;
  EXPECT_EQ(hipMemset(block, 0, 1), hipErrorLaunchFailure);
  fake_hip::now().has_faulted = false;

  testing::internal::CaptureStderr();
  fake_hsa::spoil_next_copy();
  EXPECT_EQ(hipMemcpy(&byte, block, 1, hipMemcpyDefault), hipErrorUnknown);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("lanemalloc: a copy failed"));
}

TEST_F(hip_drop_in, a_write_that_lacks_memory_is_reported_and_tried_again) {
  testing::internal::CaptureStderr();
  fake_hip::launches().write_outcome = hipErrorOutOfMemory;
  EXPECT_EQ(launch(), nullptr);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("AMD GPU 1 has no memory"));
  EXPECT_EQ(hipPeekAtLastError(), hipSuccess);
  fake_hip::launches().write_outcome = hipSuccess;
  EXPECT_NE(launch(), nullptr);
}

TEST_F(hip_drop_in, with_no_heap_the_launch_goes_ahead_and_one_report_says_why) {
  fail_every("hsa_amd_vmem_handle_create", HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  testing::internal::CaptureStderr();
  EXPECT_EQ(launch(), nullptr);
  EXPECT_EQ(launch(), nullptr);
  const std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_THAT(printed, HasSubstr("AMD GPU 1 has no heap"));
  EXPECT_EQ(printed.find("has no heap"), printed.rfind("has no heap"));
}

}  // namespace
}  // namespace lanemalloc::test
