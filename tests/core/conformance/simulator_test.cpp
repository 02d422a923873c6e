// The conformance suite on simulated waves. `--gtest_shuffle --gtest_repeat=N` tries other seeds.
#include <vector>

#include "core/conformance/blocks_suite.hpp"
#include "core/conformance/pressure_suite.hpp"
#include "support/simulator/simulated_heap.hpp"

namespace lanemalloc::conformance {

template <class Platform>
class simulated_waves {
 public:
  static constexpr u32 threads = 1024;
  static constexpr u64 tight_limit = 8 * mib;
  static constexpr bool needs_gpu = false;
  template <class T>
  using array = std::vector<T>;

  // The metadata is on top of the limit here, less two pages, so that asking for all of it fails.
  explicit simulated_waves(u64 limit)
      : heap_(static_cast<u32>(limit / detail::page_bytes) - 2,
              GTEST_FLAG_GET(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed() : 0) {}

  template <class Kernel>
  void launch(u32 count, Kernel kernel) {
    heap_.launch(
        count, [&](u32 thread) { kernel(heap_.device(), Platform(), thread); },
        256 / Platform::wave_size);
  }

  [[nodiscard]] detail::heap_map metadata() const { return heap_.map(); }

 private:
  simulator::simulated_heap<Platform> heap_;
};

INSTANTIATE_TYPED_TEST_SUITE_P(wave32, blocks, simulated_waves<simulator::wave32>, );
INSTANTIATE_TYPED_TEST_SUITE_P(wave32, pressure, simulated_waves<simulator::wave32>, );
INSTANTIATE_TYPED_TEST_SUITE_P(wave64, blocks, simulated_waves<simulator::wave64>, );
INSTANTIATE_TYPED_TEST_SUITE_P(wave64, pressure, simulated_waves<simulator::wave64>, );

}  // namespace lanemalloc::conformance
