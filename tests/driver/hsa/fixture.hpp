#pragma once

#include <cstring>
#include <lanemalloc/heap.hpp>
#include <string>

#include "driver/hsa/double/fake_hsa.hpp"
#include "driver/hsa/module.hpp"
#include "driver/hsa/queue.hpp"
#include "heap/maintenance_runner.hpp"
#include "support/heaps.hpp"
#include "support/shell.hpp"

namespace lanemalloc::test {

namespace hsa = detail::hsa;
using packet = hsa_kernel_dispatch_packet_t;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// kernels.ll, for gfx942.
inline const std::string& sample_code() {
  static const std::string code = file_contents(SAMPLE_CODE_OBJECT);
  return code;
}

template <class Value>
Value argument_at(const packet& dispatched, std::size_t offset) {
  Value value;
  std::memcpy(&value, static_cast<const char*>(dispatched.kernarg_address) + offset, sizeof value);
  return value;
}

// Every test on the fake runtime also shows that nothing leaked and no rule was broken.
class fake_hsa_test : public clean_environment {
 protected:
  void SetUp() override { power_on(); }
  void TearDown() override { expect_clean(); }

  // The library's kernel is played by its own source, as one CPU thread.
  static void power_on(const fake_hsa::machine& description = {}) {
    fake_hsa::power_on(description);
    fake_hsa::define_kernel(detail::maintenance_kernel().name, [](const packet& dispatched) {
      detail::maintenance_kernel().on_host(dispatched.kernarg_address);
      return HSA_STATUS_SUCCESS;
    });
  }

  static void expect_clean() {
    fake_hsa::set_hook({});
    EXPECT_THAT(fake_hsa::take_violations(), IsEmpty());
    EXPECT_THAT(fake_hsa::live_objects(), IsEmpty());
  }

  static void fail_every(std::string_view failing, hsa_status_t status) {
    fake_hsa::set_hook(
        [=](std::string_view call) { return call == failing ? status : HSA_STATUS_SUCCESS; });
  }
};

// The first GPU, with the sample loaded.
struct loaded_sample {
  hsa::gpu device = hsa::open_gpu(amd_device(0));
  hsa::loaded_module code{device, sample_code()};
  hsa::queue launches{device};

  void launch_numbered(int number, const detail::grid_shape& grid = {}) {
    void* const argument = &number;
    launches.launch(code.find_kernel("numbered"), grid, &argument);
  }
};

}  // namespace lanemalloc::test
