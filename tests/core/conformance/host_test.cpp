// The conformance suite on CPU threads.
#include <lanemalloc/heap.hpp>
#include <lanemalloc/platform/host.hpp>
#include <thread>
#include <vector>

#include "core/conformance/blocks_suite.hpp"
#include "core/conformance/pressure_suite.hpp"

namespace lanemalloc::conformance {

class cpu_threads {
 public:
  static constexpr u32 threads = 16384;
  static constexpr u64 tight_limit = 32 * mib;
  static constexpr bool needs_gpu = false;
  template <class T>
  using array = std::vector<T>;

  explicit cpu_threads(u64 limit) : heap_(options().device(host_device).limit(limit)) {}

  template <class Kernel>
  void launch(u32 count, Kernel kernel) {
    std::vector<std::jthread> running;
    running.reserve(workers);
    for (u32 first = 0; first < workers; ++first) {
      running.emplace_back([=, ref = heap_.ref()] {
        for (u32 thread = first; thread < count; thread += workers) {
          kernel(ref, detail::host_platform(), thread);
        }
      });
    }
  }

  [[nodiscard]] detail::heap_map metadata() const { return detail::heap_map(heap_.ref().handle()); }

 private:
  static constexpr u32 workers = 8;

  heap heap_;
};

INSTANTIATE_TYPED_TEST_SUITE_P(host, blocks, cpu_threads, );
INSTANTIATE_TYPED_TEST_SUITE_P(host, pressure, cpu_threads, );

}  // namespace lanemalloc::conformance
