// Heaps on the HSA driver. The calling thread plays the kernels.
#include <lanemalloc/lanemalloc.h>
#include <sys/resource.h>

#include <atomic>
#include <numeric>
#include <utility>
#include <vector>

#include "driver/hsa/fixture.hpp"
#include "heap/pack.hpp"
#include "support/faults.hpp"

namespace lanemalloc::test {
namespace {

using hsa_heap = fake_hsa_test;
using fake_hsa::memory;

options on_amd(int index = 0) { return options().device(amd_device(index)); }

TEST_F(hsa_heap, lies_in_coarse_grained_memory_of_its_own_gpu_and_grows) {
  const heap owner(on_amd(1));
  EXPECT_EQ(owner.device(), amd_device(1));
  EXPECT_LE(fake_hsa::used_bytes(1), 32 * mib);
  EXPECT_FALSE(fake_hsa::has_stale_caches(1));
  void* const block = owner.ref().malloc(300 * mib);
  EXPECT_EQ(fake_hsa::memory_at(1, block, 300 * mib), memory::coarse_grained);
  EXPECT_EQ(fake_hsa::memory_at(0, block, 1), memory::unreachable);
  await_growth(owner);
  EXPECT_EQ(fake_hsa::used_bytes(1), owner.stats().mapped_bytes);
  EXPECT_THAT(owner.verify(), IsEmpty());

  owner.free(block);
  EXPECT_GE(owner.trim(), 256 * mib);
  EXPECT_LE(fake_hsa::used_bytes(1), 32 * mib);
}

TEST_F(hsa_heap, packs_rows_with_the_kernels_of_its_code_object) {
  const detail::pack_kernels& all = detail::embedded_pack_kernels();
  for (const detail::kernel& step : {all.scan, all.copy, all.free}) {
    fake_hsa::define_kernel(step.name, [step](const packet& dispatched) {
      step.on_host(dispatched.kernarg_address);
      return HSA_STATUS_SUCCESS;
    });
  }
  const heap owner(on_amd());
  struct arrays {
    char values[16];
    char* blocks[2];
    int lengths[2];
    int offsets[3];
  };
  auto* const first = static_cast<char*>(std::memcpy(owner.malloc(3), "ab", 3));
  auto* const second = static_cast<char*>(std::memcpy(owner.malloc(2), "c", 2));
  auto* const own = new (owner.malloc(sizeof(arrays))) arrays{{}, {first, second}, {2, 2}, {}};
  owner.pack({own->blocks, own->lengths, 2, own->offsets},
             [&](std::size_t) { return own->values; });
  EXPECT_STREQ(own->values, "abc");
  EXPECT_THAT(own->offsets, testing::ElementsAre(0, 2, 4));
  EXPECT_EQ(owner.stats().live_blocks, 1U);
}

TEST_F(hsa_heap, is_open_to_its_peers) {
  power_on({.are_peers = true});
  const heap owner(on_amd(1));
  void* const block = owner.ref().malloc(300 * mib);
  EXPECT_EQ(fake_hsa::memory_at(0, block, 300 * mib), memory::coarse_grained);
}

TEST_F(hsa_heap, takes_half_of_an_integrated_gpus_memory_by_default) {
  power_on({.is_integrated = true});
  EXPECT_EQ(heap(on_amd()).stats().limit_bytes, 512 * mib);
}

TEST_F(hsa_heap, has_its_ports_in_fine_grained_memory) {
  const heap owner(on_amd());
  const detail::link_state* const link = link_of(owner);
  EXPECT_EQ(fake_hsa::memory_at(0, link->box, sizeof *link->box), memory::fine_grained);
}

TEST_F(hsa_heap, follows_a_larger_granule) {
  power_on({.granule = 8 * mib});
  const heap owner(on_amd());
  EXPECT_TRUE(use_once(owner.ref(), 50 * mib));
  EXPECT_EQ(owner.stats().mapped_bytes % (8 * mib), 0U);
}

TEST_F(hsa_heap, has_fewer_pieces_than_the_process_has_file_descriptors) {
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
  const rlimit usual{.rlim_cur = 1024, .rlim_max = before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  power_on({.total_bytes = 16384 * mib});
  static std::atomic<int> pieces;
  pieces = 0;
  fake_hsa::set_hook([](std::string_view call) {
    if (call == "hsa_amd_vmem_map") ++pieces;
    if (call == "hsa_amd_vmem_unmap") --pieces;
    return HSA_STATUS_SUCCESS;
  });
  const heap owner(on_amd());
  setrlimit(RLIMIT_NOFILE, &before);

  std::vector<void*> blocks(2800);
  for (void*& block : blocks) block = owner.ref().malloc(5 * mib);
  EXPECT_THAT(blocks, testing::Each(testing::NotNull()));
  EXPECT_LT(pieces, 768);

  // Holes are mapped again.
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    if (index % 100 != 99) owner.ref().free(std::exchange(blocks[index], nullptr));
  }
  EXPECT_GT(owner.trim(), 8192 * mib);
  for (void*& block : blocks) {
    if (block == nullptr) block = owner.ref().malloc(5 * mib);
  }
  EXPECT_THAT(blocks, testing::Each(testing::NotNull()));
  EXPECT_LT(pieces, 768);
}

TEST_F(hsa_heap, gives_null_on_a_full_card_and_says_which) {
  const heap owner(on_amd(1));
  fake_hsa::leave_free(1, 40 * mib);
  testing::internal::CaptureStderr();
  EXPECT_EQ(owner.malloc(100 * mib), nullptr);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("out of memory on AMD GPU 1"), HasSubstr("has no more memory")));
  EXPECT_TRUE(use_once(owner.ref(), 40 * mib));
}

TEST_F(hsa_heap, looks_for_the_room_of_a_huge_block_without_mapping_it) {
  power_on({.total_bytes = 4096 * mib});
  const heap owner(on_amd());
  fake_hsa::set_hook([](std::string_view call) {
    EXPECT_NE(call, "hsa_amd_vmem_unmap");
    return HSA_STATUS_SUCCESS;
  });
  fake_hsa::leave_free(0, 1100 * mib);
  testing::internal::CaptureStderr();
  EXPECT_EQ(owner.malloc(1500 * mib), nullptr);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("has no more memory"));
  fake_hsa::leave_free(0, 2500 * mib);
  EXPECT_NE(owner.malloc(1500 * mib), nullptr);
  fake_hsa::set_hook({});
}

TEST_F(hsa_heap, is_a_fixed_region_with_a_notice_where_there_is_no_virtual_memory) {
  in_fresh_process(
      [] {
        power_on({.virtual_memory = false});
        fake_hsa::leave_free(0, 400 * mib);
        const heap owner(on_amd());
        EXPECT_EQ(fake_hsa::used_bytes(0), (1024 - 400 + 100) * mib);
        void* const block = owner.malloc(80 * mib);
        EXPECT_EQ(fake_hsa::memory_at(0, block, 80 * mib), memory::coarse_grained);
        EXPECT_EQ(owner.trim(), 0U);
      },
      "^lanemalloc: this device has no virtual memory API, so the heap is a fixed region of 98 "
      "MiB");
}

TEST_F(hsa_heap, says_why_it_cannot_be_made) {
  EXPECT_THAT(error_making(on_amd(2)), HasSubstr("cannot use AMD GPU 2: the ROCm runtime lists 2"));
  fail_every("hsa_init", HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  EXPECT_THAT(error_making(on_amd()),
              HasSubstr("hsa_init failed with HSA_STATUS_ERROR_OUT_OF_RESOURCES; it needs"));
  power_on({.gpus = {}});
  EXPECT_THAT(error_making(on_amd()), HasSubstr("lists none"));
}

TEST_F(hsa_heap, serves_kernels_on_a_gpu_that_the_library_has_no_kernel_for) {
  power_on({.gpus = {{"gfx1201", 1}}});
  const heap owner(on_amd());
  EXPECT_TRUE(use_once(owner.ref(), 50 * mib));
  EXPECT_THAT(error_from([&] { owner.trim(); }), HasSubstr("built with none for gfx1201"));
}

TEST_F(hsa_heap, is_named_in_the_c_api) {
  lanemalloc_heap* const made = lanemalloc_heap_create(LANEMALLOC_AMD_DEVICE(1), nullptr, 0);
  int device = 0;
  EXPECT_EQ(lanemalloc_heap_device(made, &device), 0);
  EXPECT_EQ(device, LANEMALLOC_AMD_DEVICE(1));
  EXPECT_NE(fake_hsa::used_bytes(1), 0U);
  lanemalloc_heap_destroy(made);
}

TEST_F(hsa_heap, waits_at_its_end_for_a_kernel_that_needs_it_to_grow) {
  loaded_sample sample;
  std::atomic<bool> was_served = false;  // relaxed: the wait orders it
  {
    const heap owner(on_amd());
    fake_hsa::define_kernel("numbered", [&, ref = owner.ref()](const packet& /*dispatched*/) {
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      was_served.store(use_once(ref, 100 * mib), std::memory_order_relaxed);
      return HSA_STATUS_SUCCESS;
    });
    sample.launch_numbered(0);
  }
  EXPECT_TRUE(was_served.load(std::memory_order_relaxed));
}

TEST_F(hsa_heap, copies_span_mappings_and_report_a_failure) {
  const heap owner(on_amd());
  const hsa::gpu device = hsa::open_gpu(amd_device(0));
  // Mappings are at most 128 MiB, and the first is under 16.
  const auto block = reinterpret_cast<detail::device_address>(owner.ref().malloc(100 * mib));
  std::vector<unsigned> sent((21 * mib / sizeof(unsigned)) + 2);
  std::iota(sent.begin(), sent.end(), 0);
  std::vector<unsigned> received(sent.size());
  const std::size_t bytes = sent.size() * sizeof(unsigned);
  device.copy_to_device(block, sent.data(), bytes);
  device.copy_within(block + (50 * mib), block, bytes);
  device.copy_within(block, block, 0);
  device.copy_from_device(received.data(), block + (50 * mib), bytes);
  EXPECT_TRUE(received == sent);

  fake_hsa::spoil_next_copy();
  EXPECT_THAT(error_from([&] { (void)owner.stats(); }), HasSubstr("a copy failed"));
  EXPECT_EQ(owner.stats().live_blocks, 1U);
}

}  // namespace
}  // namespace lanemalloc::test
