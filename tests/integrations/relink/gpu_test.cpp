// load_module, with the real driver and no CUDA runtime.
#include "support/gpu.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <lanemalloc/module.hpp>
#include <vector>

#include "relink/driver_call.hpp"

namespace lanemalloc::detail {
std::string_view stock_ptx();
std::string_view bounded_ptx();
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
  EXPECT_LE(registers(bounded, "give_back"), 24);
  expect_blocks_pass(plain, bounded);
  expect_blocks_pass(bounded, plain);
}

TEST_F(load_module_gpu, passes_on_the_compilers_log) {
  enter_primary_context();
  EXPECT_THAT([] { (void)load_module(".version 7.0\n.target sm_70\nnonsense"); },
              testing::ThrowsMessage<error>(testing::HasSubstr("line 3")));
}

}  // namespace
}  // namespace lanemalloc::test
