#pragma once

#include "support/fake_cuda/control.hpp"
#include "support/heaps.hpp"

namespace lanemalloc::test {

// Every test on the fake driver also shows that nothing leaked and no call was misused.
class fake_cuda_test : public clean_environment {
 protected:
  void SetUp() override { fake_cuda::power_on(); }
  void TearDown() override { expect_clean(); }

  static void expect_clean() {
    fake_cuda::set_hook({});
    EXPECT_THAT(fake_cuda::violations(), testing::IsEmpty());
    EXPECT_THAT(fake_cuda::live_objects(), testing::IsEmpty());
    EXPECT_TRUE(fake_cuda::capture_mode_is_default());
  }

  static void fail_every(std::string_view failing, int code) {
    fake_cuda::set_hook([=](std::string_view call) { return call == failing ? code : 0; });
  }
};

}  // namespace lanemalloc::test
