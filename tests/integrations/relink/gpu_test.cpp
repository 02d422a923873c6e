// load_module, with the real driver and no CUDA runtime.
#include "support/gpu.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <lanemalloc/module.hpp>
#include <vector>

#include "relink/allocator_code.hpp"
#include "relink/driver_call.hpp"
#include "relink/fat_binary.hpp"
#include "relink/link.hpp"
#include "relink/ptx.hpp"
#include "yield_count.hpp"

namespace lanemalloc::detail {
std::string_view stock_ptx();
std::string_view bounded_ptx();
std::string_view extended_ptx();
std::string_view stock_fat_binary();
std::string_view older_fat_binary();
std::string_view parity_ptx();
}  // namespace lanemalloc::detail

// The form that CUDA 12 and 13 both have.
extern "C" CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device);

namespace lanemalloc::test {
namespace {

constexpr unsigned block = 1024;
constexpr unsigned threads = 500 * block;

class load_module_gpu : public gpu_test {
 protected:
  static void enter_primary_context() {
    CUcontext context = nullptr;
    LANEMALLOC_CHECKED(cuDevicePrimaryCtxRetain, &context, 0);
    LANEMALLOC_CHECKED(cuCtxSetCurrent, context);
  }

  static CUfunction kernel(CUmodule in, const char* name) {
    CUfunction found = nullptr;
    LANEMALLOC_CHECKED(cuModuleGetFunction, &found, in, name);
    return found;
  }

  static int registers(CUmodule in, const char* name) {
    int count = 0;
    LANEMALLOC_CHECKED(cuFuncGetAttribute, &count, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel(in, name));
    return count;
  }

  static void expect_blocks_pass(CUmodule taker, CUmodule giver) {
    std::vector<CUdeviceptr> verdicts(threads);
    CUdeviceptr blocks = 0;
    LANEMALLOC_CHECKED(cuMemAlloc, &blocks, threads * sizeof blocks);
    void* argument = &blocks;
    for (CUfunction each : {kernel(taker, "take"), kernel(giver, "give_back")}) {
      LANEMALLOC_CHECKED(cuLaunchKernel, each, threads / block, 1, 1, block, 1, 1, 0, nullptr,
                         &argument, nullptr);
    }
    LANEMALLOC_CHECKED(cuMemcpyDtoH, verdicts.data(), blocks, threads * sizeof blocks);
    LANEMALLOC_CHECKED(cuMemFree, blocks);
    EXPECT_EQ(std::ranges::count(verdicts, 1), threads);
  }
};

TEST_F(load_module_gpu, works_in_contexts_that_come_and_go) {
  for (int round = 0; round < 2; ++round) {
    CUcontext own = nullptr;
    LANEMALLOC_CHECKED(cuCtxCreate_v2, &own, 0, 0);
    CUmodule loaded = load_module(detail::stock_ptx());
    CUcontext current = nullptr;
    LANEMALLOC_CHECKED(cuCtxGetCurrent, &current);
    EXPECT_EQ(current, own);
    expect_blocks_pass(loaded, loaded);
    LANEMALLOC_CHECKED(cuCtxDestroy, own);
  }
}

TEST_F(load_module_gpu, modules_share_a_heap_and_keep_to_their_registers) {
  enter_primary_context();
  CUmodule plain = load_module(detail::stock_ptx());
  CUmodule bounded = load_module(detail::bounded_ptx());
  EXPECT_LE(registers(plain, "take"), 32);
  EXPECT_LE(registers(bounded, "give_back"), 32);
  expect_blocks_pass(plain, bounded);
  expect_blocks_pass(bounded, plain);
}

TEST_F(load_module_gpu, takes_fat_binaries_and_cubins) {
  enter_primary_context();
  const auto own = detail::best_entry(detail::stock_fat_binary(), detail::fat_entry::machine_code,
                                      detail::cuda::architecture_of(0));
  ASSERT_TRUE(own);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): asserted above.
  expect_blocks_pass(load_module(detail::stock_fat_binary()), load_module(own->contents().data()));
}

// That is what a library becomes where the GPUs are of several architectures.
TEST_F(load_module_gpu, the_driver_takes_a_fat_binary_that_is_made_here) {
  enter_primary_context();
  std::vector<std::string> cubins;
  for (const std::string_view image : {detail::older_fat_binary(), detail::stock_fat_binary()}) {
    for (const detail::fat_entry& each : detail::fat_entries(image)) {
      if (each.kind == detail::fat_entry::machine_code) cubins.push_back(each.contents());
    }
  }
  CUmodule loaded = nullptr;
  LANEMALLOC_CHECKED(cuModuleLoadData, &loaded, detail::make_fat_binary(cubins).data());
  EXPECT_GT(registers(loaded, "take"), 0);
}

// No stock code can import these, so they take the fallback.
TEST_F(load_module_gpu, links_ptx_that_imports_the_rest_of_the_family) {
  enter_primary_context();
  expect_blocks_pass(load_module(detail::extended_ptx()), load_module(detail::stock_ptx()));
}

TEST_F(load_module_gpu, the_fallback_holds_kernels_to_their_registers) {
  enter_primary_context();
  const std::string text(detail::parity_ptx());
  const std::array parts{detail::link_input{.type = detail::link_input::ptx, .bytes = text}};
  const std::string allocator = detail::allocator_ptx(detail::cuda::architecture_of(0));
  CUmodule stock = nullptr;
  CUmodule linked = nullptr;
  LANEMALLOC_CHECKED(cuModuleLoadData, &stock, text.data());
  LANEMALLOC_CHECKED(cuModuleLoadData, &linked,
                     detail::link_with_allocator(parts, allocator, text.data()).data());
  int kernels = 0;
  detail::with_register_limits(text, [&](std::string_view name) {
    const std::string each(name);
    EXPECT_LE(registers(linked, each.c_str()), std::max(32, registers(stock, each.c_str())))
        << each;
    ++kernels;
    return 0;
  });
  EXPECT_GT(kernels, 5);
}

TEST_F(load_module_gpu, the_fallback_leaves_only_the_programs_own_yields) {
  enter_primary_context();
  const std::string text(detail::stock_ptx());
  const std::array parts{detail::link_input{.type = detail::link_input::ptx, .bytes = text}};
  const std::string allocator = detail::allocator_ptx(detail::cuda::architecture_of(0));
  const std::string linked = detail::link_with_allocator(parts, allocator, text.data());
  const int own = count_yields(detail::cubin(linked), ".text.take_turns");
  EXPECT_GT(own, 0);
  EXPECT_EQ(count_yields(detail::cubin(linked)), own);
}

TEST_F(load_module_gpu, passes_on_the_compilers_log) {
  enter_primary_context();
  EXPECT_THAT([] { (void)load_module(".version 7.0\n.target sm_70\nnonsense"); },
              testing::ThrowsMessage<error>(testing::HasSubstr("line 3")));
}

}  // namespace
}  // namespace lanemalloc::test
