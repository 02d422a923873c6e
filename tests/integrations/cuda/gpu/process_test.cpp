// The heap over the life of a process: start, libraries, limits, resets, exit.
#include <dlfcn.h>

#include <cstdlib>

#include "support.hpp"
#include "support/fresh_process.hpp"

namespace lanemalloc::test {
namespace {

using process = override_test;

constexpr size_t mib = 1 << 20;

bool primary_context_is_active() {
  auto* get_state = reinterpret_cast<int (*)(int, unsigned*, int*)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int active = 0;
  EXPECT_EQ(get_state(0, &flags, &active), 0);
  return active != 0;
}

TEST_F(process, has_no_context_until_it_makes_one) {
  in_fresh_process([] {
    int devices = 0;
    EXPECT_CUDA(cudaGetDeviceCount(&devices));
    EXPECT_FALSE(primary_context_is_active());
    // The launch is the first call that needs a context.
    void** blocks = nullptr;
    unsigned count = 0;
    size_t bytes = 0;
    void* arguments[] = {static_cast<void*>(&blocks), &count, &bytes};
    EXPECT_CUDA(cudaLaunchKernel(first_unit().take_kernel, 1, 1, arguments, 0, nullptr));
    EXPECT_TRUE(primary_context_is_active());
    EXPECT_CUDA(cudaDeviceReset());
    EXPECT_FALSE(primary_context_is_active());
  });
}

TEST_F(process, libraries_free_each_others_blocks) {
  void* library = dlopen("liboverride_opened.so", RTLD_NOW | RTLD_LOCAL);
  ASSERT_NE(library, nullptr) << dlerror();
  const block_kernels opened =
      reinterpret_cast<decltype(&plugin_opened)>(dlsym(library, "plugin_opened"))();

  const block_table table;
  table.take(plugin_linked());
  table.expect_full_then_free(opened);
  table.take(first_unit());
  table.expect_full_then_free(plugin_stock());
  table.take(plugin_stock());
  table.expect_full_then_free(plugin_linked());

  table.take(opened);
  synchronize();
  EXPECT_EQ(dlclose(library), 0);
  table.expect_full_then_free(first_unit());
}

TEST_F(process, heap_size_limit_reads_back_and_binds_nothing) {
  const auto set_and_read = [](size_t bytes) {
    size_t read = 0;
    EXPECT_CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes));
    EXPECT_CUDA(cudaDeviceGetLimit(&read, cudaLimitMallocHeapSize));
    EXPECT_EQ(read, bytes);
  };
  const block_table table(100'000, 400);
  set_and_read(mib);
  table.take(first_unit());
  table.expect_full_then_free(first_unit());

  // More than any card has.
  set_and_read(mib * mib);
  table.take(first_unit());
  table.expect_full_then_free(first_unit());
}

TEST_F(process, reset_gives_a_new_heap) {
  block_table(2000, mib / 2).take(first_unit());
  synchronize();
  const size_t free_before = free_memory();
  EXPECT_CUDA(cudaDeviceReset());
  EXPECT_GT(free_memory(), free_before + (800 * mib));

  const block_table table;
  table.take(first_unit());
  table.expect_full_then_free(second_unit());
  EXPECT_EQ(live_blocks(), 0);
}

TEST_F(process, bad_option_gives_nulls_and_a_reason) {
  in_fresh_process(
      [] {
        setenv("LANEMALLOC_LIMIT", "plenty", 1);
        const block_table table;
        table.take(first_unit());
        EXPECT_EQ(table.nulls(), table.count);
      },
      "^lanemalloc: [^\n]*LANEMALLOC_LIMIT[^\n]*\nlanemalloc: GPU 0 has no heap[^\n]*\n$");
}

constexpr int leak_status = 23;

TEST_F(process, reports_at_exit_once_its_last_kernel_has_ended) {
  in_fresh_process(
      [] {
        setenv("LANEMALLOC_CHECK", "1", 1);
        setenv("LANEMALLOC_STATS", "1", 1);
        block_table(3, 100).take(first_unit());
        const block_table freed(500'000);
        freed.take(first_unit());
        second_unit().give_back(freed.blocks, freed.count, freed.bytes, nullptr);
      },
      "^lanemalloc: leaked 3 blocks.*lanemalloc: the heap on GPU 0", leak_status);
}

TEST_F(process, reports_before_a_reset) {
  in_fresh_process(
      [] {
        setenv("LANEMALLOC_CHECK", "1", 1);
        block_table(3, 100).take(first_unit());
        EXPECT_CUDA(cudaDeviceReset());
      },
      "^lanemalloc: leaked 3 blocks[^\n]*\n[^\n]*300 B in 3 blocks[^\n]*take_blocks[^\n]*\n$",
      leak_status);
}

TEST_F(process, static_destructors_can_launch) {
  in_fresh_process([] {
    // Made before the heap, so it would outlive a heap that was destroyed at exit.
    static const struct last_user {
      block_table table;
      ~last_user() {
        table.take(second_unit());
        void* block = nullptr;
        cudaMemcpy(static_cast<void*>(&block), static_cast<void*>(table.blocks), sizeof block,
                   cudaMemcpyDeviceToHost);
        if (block == nullptr) std::_Exit(1);
      }
    } user;
    user.table.take(first_unit());
    user.table.expect_full_then_free(first_unit());
  });
}

}  // namespace
}  // namespace lanemalloc::test
