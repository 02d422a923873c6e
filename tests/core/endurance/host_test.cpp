// The long runs on CPU threads, cut short.
#include <future>
#include <vector>

#include "core/endurance/suite.hpp"

namespace lanemalloc::endurance {

class cpu_threads {
 public:
  static constexpr int device = host_device;
  static constexpr u32 threads = 4;
  static constexpr u64 soak_limit = 32 * mib;
  static constexpr sizes soak_mix = sizes::logarithmic;
  static constexpr u64 soak_operations = 1;
  static constexpr u32 most_turnovers = 1;
  static constexpr u32 fragmentation_rounds = 4;

  explicit cpu_threads(u32 places) : places_(places) {}

  u64* places() { return places_.data(); }

  template <class Kernel>
  tally launch(heap_ref ref, u32 count, Kernel kernel) {
    std::vector<std::future<tally>> running(count);
    for (u32 thread = 0; thread < count; ++thread) {
      running[thread] = std::async(std::launch::async, kernel, ref, thread);
    }
    tally all;
    for (std::future<tally>& each : running) all.add(each.get());
    return all;
  }

 private:
  std::vector<u64> places_;
};

INSTANTIATE_TYPED_TEST_SUITE_P(host, long_run, cpu_threads, );

}  // namespace lanemalloc::endurance

int main(int argc, char** argv) { return lanemalloc::endurance::run_all(argc, argv); }
