// How programs come to call the hooks, and how relinked code comes to have the heap.
#include <dlfcn.h>

#include <lanemalloc/heap_ref.hpp>
#include <thread>
#include <vector>

#include "heap/maintenance_task.hpp"
#include "integrations/preload/preloaded.hpp"

namespace lanemalloc::test {
namespace {

using fake_cuda::handle_in;

using lookup = preloaded;
using attaching = preloaded;

bool is_hook(void* function) {
  Dl_info place{};
  return dladdr(function, &place) != 0 && place.dli_fname == std::string(PRELOAD_PATH);
}

// As CUDA's runtime does it.
void* from_the_driver(const char* name, int version = 12000, cuuint64_t flags = 0) {
  using finder = decltype(&cuGetProcAddress_v2);
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
  reinterpret_cast<finder>(function)("cuGetProcAddress", &function, 12000, 0, nullptr);
  reinterpret_cast<finder>(function)(name, &function, version, flags, nullptr);
  return function;
}

TEST_F(lookup, gives_a_hook_for_just_the_function_that_it_stands_for) {
  program([] {
    EXPECT_TRUE(is_hook(from_the_driver("cuLibraryLoadData")));
    EXPECT_FALSE(is_hook(from_the_driver("cuLibraryLoadData", 99000)));
    EXPECT_FALSE(is_hook(from_the_driver("cuDriverGetVersion")));
    EXPECT_EQ(from_the_driver("cuLibraryUnload"), nullptr);

    // The fake driver's per-thread version is the one that fails.
    void* per_thread = from_the_driver("cuGraphLaunch", 12000, 2);
    EXPECT_TRUE(is_hook(per_thread));
    EXPECT_EQ(reinterpret_cast<decltype(&cuGraphLaunch)>(per_thread)(nullptr, nullptr),
              fake_cuda::error_unknown);

    EXPECT_TRUE(is_hook(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuModuleLoadData")));
  });
}

TEST_F(lookup, leaves_dlsym_as_it_is) {
  program([] {
    EXPECT_EQ(dlsym(dlopen("libm.so.6", RTLD_NOW), "cuModuleLoadData"), nullptr);
    EXPECT_NE(dlerror(), nullptr);
    // What comes next depends on who asks: after the program, it is the preloaded library.
    EXPECT_TRUE(is_hook(dlsym(RTLD_NEXT, "cuModuleLoadData")));
  });
}

TEST_F(attaching, the_heap_gives_a_failing_allocation_what_it_holds_free) {
  program([] {
    fake_cuda::define_kernel("lanemalloc_maintenance", [](void** arguments) {
      detail::run_maintenance<detail::host_platform>(
          *static_cast<detail::maintenance_task*>(arguments[0]), 0, 1);
    });
    CUlibrary loaded = load_relinked();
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
    CUlibrary loaded = load_relinked();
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
    CUlibrary first = load_relinked();
    launch();
    cuLibraryUnload(load_relinked());
    CUlibrary second = load_relinked();
    launch();
    EXPECT_NE(handle_in(second), nullptr);
    EXPECT_EQ(handle_in(second), handle_in(first));
  });
}

TEST_F(attaching, goes_by_the_context_of_the_stream) {
  program([] {
    CUlibrary loaded = load_relinked();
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

TEST_F(attaching, a_reset_gives_the_memory_back_and_all_code_a_new_heap) {
  program([] {
    CUlibrary library = load_relinked();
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
        CUlibrary loaded = load_relinked();
        launch();
        EXPECT_NE(heap_ref(handle_in(loaded)).malloc(48), nullptr);
        cuDevicePrimaryCtxReset(0);
      },
      "48 B");
}

TEST_F(attaching, a_failure_is_reported_once_and_tried_again) {
  program(
      [] {
        CUlibrary loaded = load_relinked();
        fake_cuda::set_hook([](std::string_view call) {
          return call == "cuLibraryGetGlobal" ? fake_cuda::error_out_of_memory : 0;
        });
        launch();
        launch();
        fake_cuda::set_hook({});
        launch();
        EXPECT_NE(handle_in(loaded), nullptr);
      },
      "^lanemalloc: [^\n]*malloc returns NULL[^\n]*OUT_OF_MEMORY\n$");
}

TEST_F(attaching, threads_load_and_launch_at_once) {
  program([] {
    load_relinked();
    std::vector<CUlibrary> loaded(8);
    std::vector<std::thread> threads;
    threads.reserve(loaded.size());
    for (CUlibrary& each : loaded) {
      threads.emplace_back([&each] {
        fake_cuda::enter_primary_context(0);
        each = load_relinked();
        launch();
      });
    }
    for (std::thread& thread : threads) thread.join();
    for (CUlibrary each : loaded) EXPECT_NE(handle_in(each), nullptr);
  });
}

TEST_F(attaching, any_heap_size_is_accepted_and_reads_back) {
  program([] {
    std::size_t size = 0;
    EXPECT_EQ(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 1 << 20), 0);
    EXPECT_EQ(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, std::size_t{1} << 50), 0);
    cuCtxGetLimit(&size, CU_LIMIT_MALLOC_HEAP_SIZE);
    EXPECT_EQ(size, std::size_t{1} << 50);
    // The fake driver has one figure for all limits, so this shows what CUDA's heap was given.
    EXPECT_NE(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, std::size_t{1} << 50), 0);
    cuCtxGetLimit(&size, CU_LIMIT_STACK_SIZE);
    EXPECT_EQ(size, 1U << 20);
  });
}

}  // namespace
}  // namespace lanemalloc::test
