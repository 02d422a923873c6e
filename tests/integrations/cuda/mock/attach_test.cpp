// How loaded code comes to have the heap.
#include <cuda_runtime_api.h>

#include <chrono>
#include <lanemalloc/device_heap.hpp>
#include <lanemalloc/heap_ref.hpp>
#include <thread>
#include <vector>

#include "integrations/cuda/mock/program.hpp"

// All that the drop-in asks of CUDA's runtime.
extern "C" cudaError_t cudaGetDevice(int* device) {
  *device = 1;
  return cudaSuccess;
}

namespace lanemalloc::test {
namespace {

using fake_cuda::handle_in;
using attaching = on_fake_driver;

TEST_F(attaching, the_heap_gives_a_failing_allocation_what_it_holds_free) {
  program([] {
    enable_trimming();
    CUlibrary loaded = load_allocating();
    launch();
    const heap_ref kernels(handle_in(loaded));
    kernels.free(kernels.malloc(std::size_t{800} << 20));
    CUdeviceptr memory = 0;
    EXPECT_EQ(cuMemAlloc(&memory, std::size_t{900} << 20), CUDA_SUCCESS);
    EXPECT_EQ(cuMemAlloc(&memory, std::size_t{900} << 20), CUDA_ERROR_OUT_OF_MEMORY);
  });
}

TEST_F(attaching, a_library_gets_a_working_heap_at_the_first_launch) {
  program([] {
    CUlibrary loaded = load_allocating();
    EXPECT_EQ(fake_cuda::used_bytes(0), 0U);

    void* block = nullptr;
    fake_cuda::define_kernel("k",
                             [&](void**) { block = heap_ref(handle_in(loaded)).malloc(99 << 20); });
    CUmodule other = nullptr;
    CUfunction kernel = nullptr;
    cuModuleLoadData(&other, ".version 8.0");
    cuModuleGetFunction(&kernel, other, "k");
    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
    EXPECT_NE(block, nullptr);
  });
}

TEST_F(attaching, follows_later_loads_and_unloads_during_a_capture) {
  program([] {
    fake_cuda::set_capturing(true);
    CUlibrary first = load_allocating();
    launch();
    cuLibraryUnload(load_allocating());
    CUlibrary second = load_allocating();
    launch();
    EXPECT_NE(handle_in(second), nullptr);
    EXPECT_EQ(handle_in(second), handle_in(first));
  });
}

TEST_F(attaching, goes_by_the_context_of_the_stream) {
  program([] {
    CUlibrary loaded = load_allocating();
    CUstream stream = nullptr;
    fake_cuda::enter_primary_context(1);
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    fake_cuda::enter_primary_context(0);
    launch(stream);
    EXPECT_EQ(fake_cuda::context_stack_depth(), 1U);
    EXPECT_EQ(fake_cuda::used_bytes(0), 0U);
    fake_cuda::enter_primary_context(1);
    EXPECT_NE(handle_in(loaded), nullptr);
  });
}

TEST_F(attaching, serves_each_device_of_a_launch_on_several) {
  program([] {
    CUlibrary loaded = load_allocating();
    std::vector<CUDA_LAUNCH_PARAMS> launches(2);
    for (const int device : {1, 0}) {
      fake_cuda::enter_primary_context(device);
      cuStreamCreate(&launches[device].hStream, CU_STREAM_NON_BLOCKING);
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    EXPECT_EQ(cuLaunchCooperativeKernelMultiDevice(launches.data(), 2, 0), CUDA_SUCCESS);
#pragma GCC diagnostic pop
    for (const int device : {0, 1}) {
      fake_cuda::enter_primary_context(device);
      EXPECT_NE(handle_in(loaded), nullptr);
    }
  });
}

TEST_F(attaching, a_reset_gives_the_memory_back_and_all_code_a_new_heap) {
  program([] {
    CUlibrary library = load_allocating();
    CUmodule survivor = nullptr;
    fake_cuda::enter_new_context(0);
    cuModuleLoadData(&survivor, sample("cuda13-zstd.fatbin").data());
    cuDevicePrimaryCtxReset(0);
    EXPECT_EQ(fake_cuda::used_bytes(0), 0U);
    launch();
    EXPECT_NE(heap_ref(handle_in(survivor)).malloc(16), nullptr);
    EXPECT_EQ(handle_in(library), handle_in(survivor));
  });
}

TEST_F(attaching, a_reset_comes_after_the_heaps_report) {
  program(
      [] {
        setenv("LANEMALLOC_STATS", "1", 1);
        CUlibrary loaded = load_allocating();
        launch();
        EXPECT_NE(heap_ref(handle_in(loaded)).malloc(48), nullptr);
        cuDevicePrimaryCtxReset(0);
      },
      "48 B");
}

TEST_F(attaching, a_failure_is_reported_once_and_tried_again) {
  program(
      [] {
        CUlibrary loaded = load_allocating();
        fake_cuda::set_hook([](std::string_view call) {
          return call == "cuLibraryGetGlobal" ? fake_cuda::error_unknown : 0;
        });
        launch();
        launch();
        fake_cuda::set_hook({});
        launch();
        EXPECT_NE(handle_in(loaded), nullptr);
      },
      "^lanemalloc: [^\n]*malloc returns NULL[^\n]*UNKNOWN\n$");
}

TEST_F(attaching, threads_load_and_launch_at_once) {
  program([] {
    std::vector<CUlibrary> loaded(8);
    std::vector<std::thread> threads;
    threads.reserve(loaded.size());
    for (CUlibrary& each : loaded) {
      threads.emplace_back([&each] {
        fake_cuda::enter_primary_context(0);
        each = load_allocating();
        launch();
      });
    }
    for (std::thread& thread : threads) thread.join();
    for (CUlibrary each : loaded) EXPECT_NE(handle_in(each), nullptr);
  });
}

TEST_F(attaching, once_done_only_asks_for_the_context) {
  program([] {
    load_allocating();
    launch();
    fake_cuda::set_hook([](std::string_view call) {
      EXPECT_TRUE(call.starts_with("cuCtxGet")) << call;
      return 0;
    });
    launch();
  });
}

TEST_F(attaching, gives_each_device_its_own_heap) {
  program([] {
    CUlibrary loaded = load_allocating();
    launch();
    void* const on_zero = handle_in(loaded);
    fake_cuda::enter_primary_context(1);
    EXPECT_EQ(device_heap().device(), 1);
    EXPECT_EQ(handle_in(loaded), device_heap().ref().handle());
    EXPECT_EQ(device_heap(0).ref().handle(), on_zero);
    EXPECT_NE(handle_in(loaded), on_zero);
    EXPECT_THROW(device_heap(fake_cuda::device_count), error);
    EXPECT_THROW(device_heap(host_device), error);
  });
}

TEST_F(attaching, with_no_context_goes_by_the_runtimes_device) {
  program([] {
    fake_cuda::power_on();
    EXPECT_EQ(device_heap().device(), 1);
    EXPECT_GT(device_heap().stats().mapped_bytes, 0);
  });
}

TEST_F(attaching, keeps_the_heap_while_the_programs_own_contexts_come_and_go) {
  program([] {
    CUlibrary loaded = load_allocating();
    fake_cuda::enter_new_context(0);
    launch();
    void* const seen = handle_in(loaded);
    fake_cuda::reset_current_context();
    fake_cuda::enter_new_context(0);
    launch();
    EXPECT_EQ(handle_in(loaded), seen);
    EXPECT_GT(device_heap().stats().mapped_bytes, 0);
  });
}

TEST_F(attaching, notices_a_reset_that_no_hook_saw) {
  program([] {
    CUlibrary loaded = load_allocating();
    launch();
    const std::size_t one_heap = fake_cuda::used_bytes(0);
    fake_cuda::reset_current_context();
    fake_cuda::enter_primary_context(0);
    launch();
    EXPECT_NE(heap_ref(handle_in(loaded)).malloc(16), nullptr);
    EXPECT_EQ(fake_cuda::used_bytes(0), one_heap);
  });
}

TEST_F(attaching, reports_a_bad_option_once) {
  program(
      [] {
        setenv("LANEMALLOC_LIMIT", "plenty", 1);
        CUlibrary loaded = load_allocating();
        launch();
        std::this_thread::sleep_for(std::chrono::milliseconds(120));
        launch();
        EXPECT_EQ(handle_in(loaded), nullptr);
        EXPECT_THROW(device_heap(), error);
      },
      "^lanemalloc: [^\n]*LANEMALLOC_LIMIT[^\n]*\nlanemalloc: GPU 0 has no heap[^\n]*\n$");
}

TEST_F(attaching, succeeds_once_the_card_has_room) {
  program(
      [] {
        CUlibrary loaded = load_allocating();
        fake_cuda::leave_free(0, 0);
        launch();
        EXPECT_EQ(handle_in(loaded), nullptr);
        fake_cuda::leave_free(0, 512 << 20);
        std::this_thread::sleep_for(std::chrono::milliseconds(120));
        launch();
        EXPECT_NE(handle_in(loaded), nullptr);
      },
      "GPU 0 has no heap");
}

TEST_F(attaching, reaches_inline_code_of_this_version_only) {
  program(
      [] {
        const std::string fresh = inline_ptx();
        CUlibrary stale = load_library(inline_ptx(LANEMALLOC_ABI_VERSION + 1).c_str());
        CUlibrary loaded = load_library(fresh.c_str());
        launch();
        EXPECT_EQ(fake_cuda::source_of(loaded), fresh.c_str());
        EXPECT_NE(handle_in(loaded), nullptr);
        EXPECT_EQ(handle_in(stale), nullptr);
      },
      "^lanemalloc: .*recompile it\n$");
}

TEST_F(attaching, names_a_kernel_that_inlining_may_have_made_too_large) {
  const auto launch_too_many = [] {
    fake_cuda::set_hook([](std::string_view call) {
      return call == "cuLaunchKernel" ? CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES : CUDA_SUCCESS;
    });
    for (int round = 0; round < 2; ++round) {
      EXPECT_EQ(cuLaunchKernel(nullptr, 1, 1, 1, 32, 32, 1, 0, nullptr, nullptr, nullptr),
                CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    }
  };
  program([&] {
    load_allocating();
    launch_too_many();
  });
  program(
      [&] {
        load_library(inline_ptx().c_str());
        launch_too_many();
      },
      "^lanemalloc: track.int.. takes 72 registers[^\n]*__launch_bounds__.1024.[^\n]*\n$");
}

TEST_F(attaching, works_from_exit_handlers) {
  program([] {
    static CUlibrary loaded = load_allocating();
    std::atexit([] {
      std::thread([] {
        fake_cuda::enter_new_context(0);
        launch();
        if (heap_ref(handle_in(loaded)).malloc(16) == nullptr) std::_Exit(1);
      }).join();
    });
    launch();
  });
}

}  // namespace
}  // namespace lanemalloc::test
