// Heaps in a process that uses HIP.
#include "driver/hsa/hip.hpp"

#include "driver/hsa/fake_hip.hpp"
#include "driver/hsa/fixture.hpp"

namespace lanemalloc::test {
namespace {

// HIP lists the two GPUs in the other order, as HIP_VISIBLE_DEVICES=1,0 has it.
class beside_hip : public fake_hsa_test {
 protected:
  beside_hip() {
    unsetenv("HIP_VISIBLE_DEVICES");
    unsetenv("CUDA_VISIBLE_DEVICES");
    fake_hip::now().pci_buses = {0xc1, 0x1b};
    fake_hip::now().on_wait = [this](const std::string& call, int device, void* /*stream*/) {
      waits.push_back(call + " " + std::to_string(device));
    };
  }
  ~beside_hip() override { fake_hip::now() = {}; }

  std::vector<std::string> waits;
};

TEST_F(beside_hip, the_default_device_is_the_current_one) {
  EXPECT_EQ(heap().device(), amd_device(1));
  fake_hip::now().current = 1;
  EXPECT_EQ(heap().device(), amd_device(0));
  EXPECT_THAT(error_from([] { hsa::device_of_hip(2); }), HasSubstr("HIP device 2: HIP lists 2"));
  fake_hip::now().pci_buses = {0x1b, 0x77};
  EXPECT_THAT(error_making({}), HasSubstr("no GPU at its PCI address"));
}

TEST_F(beside_hip, an_amd_gpu_is_not_the_default_otherwise) {
  fake_hip::now().pci_buses = {};
  EXPECT_FALSE(detail::is_amd_device(heap().device()));
}

TEST_F(beside_hip, partitions_are_told_apart_by_order_or_not_at_all) {
  power_on({.gpus = {{"gfx1030", 9}, {"gfx942", 5}, {"gfx942", 5}}});
  fake_hip::now().pci_buses = {9, 5, 5};
  for (const int ordinal : {0, 1, 2}) EXPECT_EQ(hsa::device_of_hip(ordinal), amd_device(ordinal));

  const auto refusal = [] { return error_from([] { hsa::device_of_hip(1); }); };
  setenv("HIP_VISIBLE_DEVICES", "0,2,1", 1);
  EXPECT_THAT(refusal(), HasSubstr("ROCR_VISIBLE_DEVICES"));
  EXPECT_EQ(hsa::device_of_hip(0), amd_device(0));
  unsetenv("HIP_VISIBLE_DEVICES");
  fake_hip::now().pci_buses = {9, 5};
  EXPECT_THAT(refusal(), HasSubstr("ROCR_VISIBLE_DEVICES"));
}

TEST_F(beside_hip, the_end_of_a_heap_waits_for_its_own_gpu_and_can_still_grow) {
  {
    const heap owner(options().device(amd_device(0)));
    fake_hip::now().on_wait = [&, note = fake_hip::now().on_wait,
                               ref = owner.ref()](const auto&... call) {
      note(call...);
      EXPECT_NE(ref.malloc(100 * mib), nullptr);
    };
  }
  EXPECT_THAT(waits, ElementsAre("hipDeviceSynchronize 1"));
  EXPECT_EQ(fake_hip::now().current, 0);
}

TEST_F(beside_hip, a_reset_follows_the_stream_and_is_done_when_it_returns) {
  const heap owner;
  int stream = 0;
  fake_hip::now().on_wait = [&](const std::string& call, int /*device*/, void* waited) {
    if (waited == &stream && owner.ref().malloc(100) != nullptr) waits.push_back(call);
  };
  owner.reset(&stream);
  EXPECT_THAT(waits, ElementsAre("hipStreamSynchronize"));
  EXPECT_EQ(owner.stats().live_blocks, 0U);
}

TEST_F(beside_hip, a_reset_that_cannot_be_ordered_frees_nothing) {
  const heap owner;
  int stream = 0;
  ASSERT_NE(owner.malloc(100), nullptr);
  const auto refusal = [&] { return error_from([&] { owner.reset(&stream); }); };
  fake_hip::now().captured_stream = &stream;
  EXPECT_THAT(refusal(), HasSubstr("cannot be captured"));
  EXPECT_THAT(waits, IsEmpty());
  fake_hip::now().captured_stream = nullptr;
  fake_hip::now().has_faulted = true;
  EXPECT_THAT(refusal(), HasSubstr("hipStreamSynchronize failed with hipErrorLaunchFailure"));
  fake_hip::now().pci_buses = {};
  EXPECT_THAT(refusal(), HasSubstr("HIP is not in use"));
  EXPECT_EQ(owner.stats().live_blocks, 1U);
}

}  // namespace
}  // namespace lanemalloc::test
