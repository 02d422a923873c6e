// A test's body as a program under the preloaded library, on the fake driver.
#pragma once

#include <cuda.h>
#include <gmock/gmock.h>

#include <optional>
#include <string>

#include "integrations/preload/sample.hpp"
#include "support/fake_cuda/control.hpp"
#include "support/fake_cuda/linker.hpp"
#include "support/fresh_process.hpp"

namespace lanemalloc::test {

// The processes of one test share a cache.
class preloaded : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv(child_mark) != nullptr) return;
    setenv(child_mark, "1", 1);
    setenv("LD_PRELOAD", PRELOAD_PATH, 1);
    setenv("LANEMALLOC_CACHE", scratch_.emplace().path().c_str(), 1);
  }

  void TearDown() override {
    for (const char* name : {child_mark, "LD_PRELOAD", "LANEMALLOC_CACHE"}) unsetenv(name);
  }

  // `errors` is what the process has to write to standard error.
  static void program(const std::function<void()>& body, const char* errors = "^$",
                      const fake_cuda::machine& machine = {}) {
    in_fresh_process(
        [&] {
          fake_cuda::power_on(machine);
          fake_cuda::enter_primary_context(0);
          body();
          EXPECT_THAT(fake_cuda::violations(), testing::IsEmpty());
          EXPECT_TRUE(fake_cuda::capture_mode_is_default());
        },
        errors);
  }

  static CUlibrary load_library(const void* image) {
    CUlibrary loaded = nullptr;
    EXPECT_EQ(cuLibraryLoadData(&loaded, image, nullptr, nullptr, 0, nullptr, nullptr, 0), 0);
    return loaded;
  }

  static CUlibrary load_relinked() { return load_library(sample("cuda13-zstd.fatbin").data()); }

  static void launch(CUstream stream = nullptr) { EXPECT_EQ(cuGraphLaunch(nullptr, stream), 0); }

 private:
  static constexpr const char* child_mark = "LANEMALLOC_TEST_IS_PRELOADED";

  std::optional<scratch_directory> scratch_;
};

}  // namespace lanemalloc::test
