// Attaching within one binary, on the stand-ins for CUDA's runtime and driver.
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <lanemalloc/device_heap.hpp>
#include <lanemalloc/override/slot.hpp>
#include <latch>
#include <thread>
#include <vector>

#include "heap/maintenance_runner.hpp"
#include "integrations/cuda/mock/runtime.hpp"
#include "support/fake_cuda/control.hpp"
#include "support/fresh_process.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): a reset that the drop-in does not see.
extern "C" cudaError_t __real_cudaDeviceReset();

namespace lanemalloc::test {
namespace {

using mock_runtime::launch;

// What the forced include puts in a translation unit. It is its own device variable.
struct unit {
  detail::u32 layout = LANEMALLOC_ABI_VERSION;
  detail::slot slot{this, layout};
};

unit first;
unit second;

void* handle_on(int device) { return device_heap(device).ref().handle(); }

void on_fresh_machine(const std::function<void()>& body, const char* stderr_pattern = "^$") {
  in_fresh_process(
      [&] {
        body();
        EXPECT_EQ(fake_cuda::violations(), std::vector<std::string>{});
        EXPECT_TRUE(fake_cuda::capture_mode_is_default());
      },
      stderr_pattern);
}

TEST(attach, waits_for_the_first_launch) {
  on_fresh_machine([] {
    EXPECT_EQ(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 20), cudaSuccess);
    EXPECT_EQ(fake_cuda::context_stack_depth(), 0);
    EXPECT_EQ(fake_cuda::live_objects(), std::vector<std::string>{});

    void* const seen = launch(&first);
    EXPECT_EQ(seen, handle_on(0));
    EXPECT_EQ(launch(&second), seen);
  });
}

TEST(wrappers, give_a_failing_cuda_malloc_what_the_heap_holds_free) {
  on_fresh_machine([] {
    fake_cuda::define_kernel(detail::maintenance_kernel().name, [](void** arguments) {
      detail::maintenance_kernel().on_host(arguments[0]);
    });
    const heap_ref kernels(launch(&first));
    kernels.free(kernels.malloc(std::size_t{800} << 20));
    void* memory = nullptr;
    EXPECT_EQ(cudaMalloc(&memory, std::size_t{900} << 20), cudaSuccess);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    EXPECT_EQ(cudaMalloc(&memory, std::size_t{900} << 20), cudaErrorMemoryAllocation);
    EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
    EXPECT_NE(kernels.malloc(1 << 20), nullptr);
  });
}

TEST(attach, writes_each_slot_once_for_many_threads) {
  on_fresh_machine([] {
    std::array<void*, 8> seen{};
    std::latch start(seen.size());
    {
      std::vector<std::jthread> threads;
      threads.reserve(seen.size());
      for (void*& result : seen) {
        threads.emplace_back([&] {
          start.arrive_and_wait();
          result = launch(&first);
        });
      }
    }
    for (void* each : seen) EXPECT_EQ(each, handle_on(0));
    EXPECT_EQ(mock_runtime::symbol_writes(), 2);
  });
}

TEST(attach, once_attached_only_asks_for_the_context) {
  on_fresh_machine([] {
    launch(&first);
    fake_cuda::set_hook([](std::string_view call) {
      EXPECT_TRUE(call.starts_with("cuCtxGet")) << call;
      return 0;
    });
    EXPECT_NE(launch(&first), nullptr);
  });
}

TEST(attach, reaches_a_unit_that_is_initialised_later) {
  on_fresh_machine([] {
    void* const seen = launch(&first);
    static unit late;
    EXPECT_EQ(launch(&late), seen);
  });
}

TEST(attach, gives_each_device_its_own_heap) {
  on_fresh_machine([] {
    void* const on_zero = launch(&first);
    cudaSetDevice(1);
    void* const on_one = launch(&first);
    EXPECT_NE(on_one, on_zero);
    EXPECT_EQ(device_heap().device(), 1);
    EXPECT_EQ(handle_on(0), on_zero);
    EXPECT_EQ(launch(&first), on_one);
    EXPECT_THROW(device_heap(fake_cuda::device_count), error);
    EXPECT_THROW(device_heap(host_device), error);
  });
}

TEST(attach, keeps_the_heap_while_the_programs_own_contexts_come_and_go) {
  on_fresh_machine([] {
    fake_cuda::enter_new_context(0);
    void* const seen = launch(&first);
    fake_cuda::reset_current_context();
    fake_cuda::enter_new_context(0);
    EXPECT_EQ(launch(&first), seen);
    EXPECT_GT(device_heap().stats().mapped_bytes, 0);
  });
}

TEST(attach, is_exempt_from_a_capture) {
  on_fresh_machine([] {
    fake_cuda::set_capturing(true);
    EXPECT_NE(launch(&first), nullptr);
  });
}

TEST(attach, leaves_the_last_error_as_it_was) {
  on_fresh_machine([] {
    mock_runtime::set_last_error(cudaErrorInvalidPitchValue);
    EXPECT_NE(launch(&first), nullptr);
    EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidPitchValue);

    static unit for_another_card;
    mock_runtime::fail_writes(&for_another_card, cudaErrorNoKernelImageForDevice);
    EXPECT_NE(launch(&first), nullptr);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  });
}

TEST(reset, gives_the_memory_back) {
  on_fresh_machine([] {
    launch(&first);
    EXPECT_GT(fake_cuda::used_bytes(0), 0);
    cudaDeviceReset();
    EXPECT_EQ(fake_cuda::used_bytes(0), 0);
    void* const seen = launch(&first);
    EXPECT_EQ(seen, handle_on(0));
  });
}

TEST(reset, is_noticed_when_it_is_not_wrapped) {
  on_fresh_machine([] {
    launch(&first);
    const std::size_t one_heap = fake_cuda::used_bytes(0);
    __real_cudaDeviceReset();
    void* const seen = launch(&first);
    EXPECT_EQ(seen, handle_on(0));
    EXPECT_GT(device_heap().stats().mapped_bytes, 0);
    EXPECT_EQ(fake_cuda::used_bytes(0), one_heap);
  });
}

TEST(limit, reads_back_for_its_device_until_a_reset) {
  on_fresh_machine([] {
    const auto read = [] {
      std::size_t bytes = 0;
      EXPECT_EQ(cudaDeviceGetLimit(&bytes, cudaLimitMallocHeapSize), cudaSuccess);
      return bytes;
    };
    const std::size_t unset = read();
    EXPECT_EQ(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 12345), cudaSuccess);
    EXPECT_EQ(read(), 12345);
    cudaSetDevice(1);
    EXPECT_EQ(read(), unset);
    cudaSetDevice(0);
    cudaDeviceReset();
    EXPECT_EQ(read(), unset);
    EXPECT_EQ(cudaDeviceSetLimit(cudaLimitStackSize, 1), cudaErrorUnsupportedLimit);
  });
}

TEST(failure, of_a_bad_option_is_reported_once) {
  on_fresh_machine(
      [] {
        setenv("LANEMALLOC_LIMIT", "plenty", 1);
        EXPECT_EQ(launch(&first), nullptr);
        std::this_thread::sleep_for(std::chrono::milliseconds(120));
        EXPECT_EQ(launch(&first), nullptr);
        EXPECT_THROW(device_heap(), error);
      },
      "^lanemalloc: [^\n]*LANEMALLOC_LIMIT[^\n]*\nlanemalloc: GPU 0 has no heap[^\n]*\n$");
}

TEST(failure, for_lack_of_memory_passes) {
  on_fresh_machine(
      [] {
        fake_cuda::leave_free(0, 0);
        EXPECT_EQ(launch(&first), nullptr);
        fake_cuda::leave_free(0, 512 << 20);
        std::this_thread::sleep_for(std::chrono::milliseconds(120));
        EXPECT_NE(launch(&first), nullptr);
      },
      "GPU 0 has no heap");
}

TEST(failure, to_load_a_module_is_tried_again) {
  on_fresh_machine(
      [] {
        mock_runtime::fail_writes(&first, cudaErrorMemoryAllocation);
        EXPECT_EQ(launch(&first), nullptr);
        EXPECT_NE(launch(&second), nullptr);
        mock_runtime::fail_writes(&first, cudaSuccess);
        EXPECT_NE(launch(&first), nullptr);
      },
      "^lanemalloc: GPU 0 has no memory to load a module[^\n]*\n$");
}

TEST(failure, of_a_stale_object_file_spares_the_others) {
  on_fresh_machine(
      [] {
        static unit stale{.layout = LANEMALLOC_ABI_VERSION + 1};
        EXPECT_EQ(launch(&stale), nullptr);
        EXPECT_NE(launch(&first), nullptr);
      },
      "^lanemalloc: .*recompile it\n$");
}

TEST(exit, handlers_can_launch) {
  on_fresh_machine([] {
    std::atexit([] {
      // The stand-in driver's state for the main thread is destroyed by now.
      std::thread([] {
        if (launch(&first) == nullptr || device_heap().stats().mapped_bytes == 0) std::_Exit(1);
      }).join();
    });
    launch(&first);
  });
}

}  // namespace
}  // namespace lanemalloc::test
