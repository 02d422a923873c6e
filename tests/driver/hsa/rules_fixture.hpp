// For tests that break a rule of the runtime's on purpose. They show that the double's silence in
// other tests means something.
#pragma once

#include "driver/hsa/fixture.hpp"

namespace lanemalloc::test {

class hsa_rules : public fake_hsa_test {
 protected:
  void SetUp() override {
    power_on({.granule = 2 * mib, .watches_packets = fake_hsa::can_watch_packets});
    device = hsa::open_gpu(amd_device(0));
    agent = {device.self.value};
  }
  // What a broken rule leaves behind is no leak of the library's.
  void TearDown() override { power_on(); }

  static void expect_broken(const char* rule) {
    std::vector<std::string> found;
    EXPECT_TRUE(eventually([&] { return !(found = fake_hsa::take_violations()).empty(); })) << rule;
    EXPECT_THAT(found, ElementsAre(HasSubstr(rule)));
  }
  static void expect_refused(hsa_status_t status, const char* rule) {
    EXPECT_NE(status, HSA_STATUS_SUCCESS) << rule;
    expect_broken(rule);
  }

  hsa::gpu device;
  hsa_agent_t agent{};
};

}  // namespace lanemalloc::test
