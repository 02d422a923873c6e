// Lets a test that needs a GPU skip itself where there is none.
#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdlib>

// tests/integrations/amd builds the GPU tests once more, for HIP.
#ifdef LANEMALLOC_TEST_ON_AMD
#include <lanemalloc/heap.hpp>
#endif

namespace lanemalloc::test {

#ifdef LANEMALLOC_TEST_ON_AMD
constexpr int first_gpu = amd_device(0);

inline bool has_gpu() {
  auto* count_devices = reinterpret_cast<int (*)(int*)>(dlsym(RTLD_DEFAULT, "hipGetDeviceCount"));
  int devices = 0;
  return count_devices != nullptr && count_devices(&devices) == 0 && devices > 0;
}
#else
constexpr int first_gpu = 0;

// Asks the driver directly: this creates no context, and needs no CUDA toolkit.
inline bool has_gpu() {
  static const bool found = [] {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver == nullptr) return false;
    auto* init = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
    auto* count_devices = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
    int devices = 0;
    return init != nullptr && count_devices != nullptr && init(0) == 0 &&
           count_devices(&devices) == 0 && devices > 0;
  }();
  return found;
}
#endif

// Set by tests/run-gpu-tests, so that a broken driver cannot pass as a run of skips.
inline bool gpu_is_required() { return std::getenv("LANEMALLOC_TEST_REQUIRE_GPU") != nullptr; }

}  // namespace lanemalloc::test

// For the start of a test's body or of a fixture's SetUp.
#define LANEMALLOC_SKIP_WITHOUT_GPU()                                          \
  do {                                                                         \
    if (!::lanemalloc::test::has_gpu()) {                                      \
      if (::lanemalloc::test::gpu_is_required()) FAIL() << "no GPU was found"; \
      GTEST_SKIP() << "no GPU";                                                \
    }                                                                          \
  } while (false)

namespace lanemalloc::test {

// A fixture whose every test needs a GPU.
class gpu_test : public ::testing::Test {
 protected:
  void SetUp() override { LANEMALLOC_SKIP_WITHOUT_GPU(); }
};

}  // namespace lanemalloc::test
