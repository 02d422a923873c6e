// Lets Python's tests work the fake driver, through ctypes.
#include <atomic>
#include <chrono>
#include <lanemalloc/heap_ref.hpp>
#include <thread>

#include "heap/maintenance_runner.hpp"
#include "heap/pack.hpp"
#include "support/fake_cuda/control.hpp"
#include "support/fake_cuda/linker.hpp"

namespace {

std::atomic<bool> is_busy{false};

// Plays a kernel of `module`: `count` calls of malloc, whose results go to `blocks`.
void take(void** arguments) {
  const auto argument = [&](int index) { return *static_cast<std::size_t*>(arguments[index]); };
  const lanemalloc::heap_ref heap(fake_cuda::handle_in(reinterpret_cast<void*>(argument(0))));
  for (std::size_t index = 0; index < argument(2); ++index) {
    reinterpret_cast<void**>(argument(1))[index] = heap.malloc(argument(3));
  }
}

}  // namespace

extern "C" {

void power_on(std::size_t total_bytes) {
  namespace detail = lanemalloc::detail;
  fake_cuda::power_on({.total_bytes = total_bytes});
  const detail::pack_kernels& pack = detail::embedded_pack_kernels();
  for (const detail::kernel& each :
       {detail::maintenance_kernel(), pack.scan, pack.copy, pack.free}) {
    fake_cuda::define_kernel(each.name, [each](void** arguments) { each.on_host(*arguments); });
  }
  fake_cuda::define_kernel("take", take);
  fake_cuda::define_kernel("idle", [](void** /*arguments*/) {});
  // As the real ones do, these wait for every kernel.
  fake_cuda::set_hook([](std::string_view call) {
    while (is_busy && (call == "cuCtxSynchronize" || call == "cuMemFree_v2")) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return 0;
  });
}

void enter_primary_context(int device) { fake_cuda::enter_primary_context(device); }
// As if a kernel were running that ends only when the program says.
void set_busy(bool busy) { is_busy = busy; }
std::size_t used_bytes(int device) { return fake_cuda::used_bytes(device); }
std::size_t violation_count() { return fake_cuda::violations().size(); }

}  // extern "C"
