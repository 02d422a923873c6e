// A heap under NVIDIA's tools, on the fake driver.
#include <cstdlib>

#include "support/fake_cuda/fixture.hpp"
#include "support/fresh_process.hpp"

namespace lanemalloc::test {
namespace {

using tools = fake_cuda_test;

TEST_F(tools, a_profiler_sees_each_growth_as_a_range) {
#ifdef NVTX_LISTENER
  in_fresh_process(
      [] {
        setenv("NVTX_INJECTION64_PATH", NVTX_LISTENER, 1);
        const heap owner;
        scripted_device(owner).grow(100 * mib);
      },
      "^<lanemalloc: make a heap><lanemalloc: grow>$");
#else
  GTEST_SKIP() << "built without NVTX";
#endif
}

// Nsight Compute puts the mailbox back as it was before each pass of a kernel.
TEST_F(tools, a_replayed_kernel_gets_the_memory_that_its_first_pass_has_mapped) {
  const heap owner;
  scripted_device device(owner);
  detail::u32* const published = &link_of(owner)->box->host_side.mapped_pages;
  const auto before = static_cast<detail::u32>(device.mapped() / detail::page_bytes);
  const std::size_t grown = device.grow(100 * mib);
  detail::host_platform::store(published, before, detail::order::relaxed);
  EXPECT_EQ(device.grow(100 * mib), grown);
  EXPECT_EQ(owner.stats().growths, 1U);
}

TEST_F(tools, under_compute_sanitizer_memory_is_mapped_up_front) {
  in_fresh_process(
      [] {
        setenv("NV_SANITIZER_INJECTION_PORT_BASE", "1", 1);
        EXPECT_EQ(heap().stats().mapped_bytes, 256 * mib);
        EXPECT_EQ(heap(options().limit(600 * mib)).stats().mapped_bytes, 600 * mib);
        EXPECT_EQ(heap(options().reserve(40 * mib)).stats().mapped_bytes, 40 * mib);
      },
      "^lanemalloc: compute-sanitizer[^\n]*256 MiB[^\n]*\n$");
}

}  // namespace
}  // namespace lanemalloc::test
