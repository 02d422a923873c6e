// The double catches each broken rule of memory and of lifetimes.
#include "driver/hsa/rules_fixture.hpp"

namespace lanemalloc::test {
namespace {

TEST_F(hsa_rules, of_virtual_memory) {
  const hsa_amd_memory_pool_t pool{device.device_pool.value};
  const hsa_amd_memory_access_desc_t access{HSA_ACCESS_PERMISSION_RW, agent};
  void* range = nullptr;
  expect_refused(hsa_amd_vmem_address_reserve(&range, 1000, 0, 0), "whole pages");
  ASSERT_EQ(hsa_amd_vmem_address_reserve(&range, 8 * mib, 0, 0), 0);
  const auto address = reinterpret_cast<std::uintptr_t>(range);
  EXPECT_NE(address % (2 * mib), 0U) << "no more alignment than is promised";
  char* const start = reinterpret_cast<char*>(detail::round_up(address, 2 * mib));

  std::array<hsa_amd_vmem_alloc_handle_t, 2> pieces{};
  expect_refused(hsa_amd_vmem_handle_create(pool, 3 * mib, {}, 0, pieces.data()), "whole granules");
  for (auto& piece : pieces) ASSERT_EQ(hsa_amd_vmem_handle_create(pool, 2 * mib, {}, 0, &piece), 0);
  expect_refused(hsa_amd_vmem_map(range, 2 * mib, 0, pieces[0], 0), "aligned");
  expect_refused(hsa_amd_vmem_map(start, 4 * mib, 0, pieces[0], 0), "the whole of a handle");
  expect_refused(hsa_amd_vmem_map(start + (6 * mib), 2 * mib, 0, pieces[0], 0), "reserved range");
  ASSERT_EQ(hsa_amd_vmem_map(start, 2 * mib, 0, pieces[0], 0), 0);
  expect_refused(hsa_amd_vmem_map(start, 2 * mib, 0, pieces[1], 0), "overlap");
  ASSERT_EQ(hsa_amd_vmem_map(start + (2 * mib), 2 * mib, 0, pieces[1], 0), 0);
  expect_refused(hsa_amd_vmem_set_access(start, 4 * mib, &access, 1), "exactly one mapping");
  expect_refused(hsa_amd_vmem_unmap(start, 4 * mib), "exactly one mapping");
  expect_refused(hsa_amd_vmem_address_free(range, 8 * mib), "still be mapped");

  const auto copy = [&] {
    device.copy_to_device(reinterpret_cast<std::uintptr_t>(start), "abc", 4);
  };
  EXPECT_THROW(copy(), error);
  expect_broken("must have access");
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_DEATH(*static_cast<volatile char*>(start) = 1, "") << "as a kernel would";
  ASSERT_EQ(hsa_amd_vmem_set_access(start, 2 * mib, &access, 1), 0);
  copy();
  EXPECT_STREQ(start, "abc");
  EXPECT_TRUE(fake_hsa::has_stale_caches(0));
  EXPECT_NE(start[4], 0) << "new memory is not clear";
  EXPECT_THAT(fake_hsa::live_objects(), testing::SizeIs(3));
}

TEST_F(hsa_rules, of_host_memory_and_lifetimes) {
  void* memory = nullptr;
  ASSERT_EQ(hsa_amd_memory_pool_allocate({device.shared_pool.value}, 64, 0, &memory), 0);
  const hsa::pool_memory target = device.allocate_on_device(64);
  hsa_signal_t done{};
  hsa_signal_create(1, 0, nullptr, &done);
  const auto copy = [&] {
    return hsa_amd_memory_async_copy(target.get(), agent, memory, {device.host.value}, 64, 0, {},
                                     done);
  };
  expect_refused(copy(), "must have access");
  hsa_amd_agents_allow_access(1, &agent, nullptr, memory);
  EXPECT_EQ(copy(), 0);
  hsa_signal_destroy(done);
  expect_broken("waited for first");
  expect_refused(hsa_amd_memory_pool_allocate({device.shared_pool.value}, 0, 0, &memory), "a size");
  expect_refused(hsa_amd_vmem_handle_release({1}), "a live handle");
  hsa_signal_load_scacquire(done);
  expect_broken("must be live");
  expect_refused(hsa_amd_memory_pool_free(&done), "only an allocation");

  hsa_code_object_reader_t reader{};
  hsa_executable_t loaded{};
  hsa_executable_symbol_t symbol{};
  hsa_code_object_reader_create_from_memory(sample_code().data(), sample_code().size(), &reader);
  hsa_executable_create_alt(HSA_PROFILE_FULL, {}, nullptr, &loaded);
  ASSERT_EQ(hsa_executable_load_agent_code_object(loaded, agent, reader, nullptr, nullptr), 0);
  expect_refused(hsa_executable_get_symbol_by_name(loaded, "counter", &agent, &symbol), "frozen");
  expect_refused(hsa_code_object_reader_destroy(reader), "outlives");
  hsa_queue_t* queue = nullptr;
  expect_refused(hsa_queue_create(agent, 100, 0, nullptr, nullptr, 0, 0, &queue), "power of two");
  power_on();
  expect_refused(hsa_signal_create(1, 0, nullptr, &done), "hsa_init comes first");
}

}  // namespace
}  // namespace lanemalloc::test
