// Preloaded into programs/scenes.mlir for gfx942, this brings the fake HSA runtime, and plays two
// of the kernels. STATE_OFFSET is the distance from the kernel's descriptor to the module's state.
#include <algorithm>
#include <cstdlib>
#include <lanemalloc/heap_ref.hpp>

#include "driver/hsa/double/fake_hsa.hpp"
#include "heap/maintenance_runner.hpp"
#include "mlir/device/protocol.hpp"

namespace lanemalloc::detail::mlir_support {
namespace {

using packet = hsa_kernel_dispatch_packet_t;

struct list {
  int* allocated;
  int* aligned;
  u64 offset;
  u64 size;
  u64 stride;
};

const module_state& state_of(const packet& dispatched) {
  const char* const offset = std::getenv("STATE_OFFSET");
  if (offset == nullptr) std::abort();
  return *reinterpret_cast<const module_state*>(dispatched.kernel_object +
                                                std::strtoull(offset, nullptr, 10));
}

hsa_status_t play_transfers(const packet& dispatched) {
  struct arguments {
    u64 size;
    list sevens;
    u64 changed;
    list* handed;
  };
  const auto& given = *static_cast<const arguments*>(dispatched.kernarg_address);
  const u64 bytes = given.size * sizeof(int);
  if (fake_hsa::memory_at(0, given.sevens.aligned, bytes) != fake_hsa::memory::coarse_grained ||
      fake_hsa::memory_at(0, given.handed, sizeof(list)) != fake_hsa::memory::fine_grained) {
    return fake_hsa::fault_at(0);
  }
  auto* block = static_cast<int*>(heap_ref(state_of(dispatched).heap).malloc(bytes));
  std::copy_n(given.sevens.aligned, given.size, block);
  block[given.changed] = 9;
  *given.handed = {block, block, 0, given.size, 1};
  return HSA_STATUS_SUCCESS;
}

hsa_status_t play_failure(const packet& dispatched) {
  if (std::getenv("BAD_ACCESS") != nullptr) return fake_hsa::fault_at(0x1000);
  failure_record* const record = state_of(dispatched).failure;
  if (fake_hsa::memory_at(0, record, sizeof *record) != fake_hsa::memory::fine_grained) {
    return fake_hsa::fault_at(0);
  }
  *record = {.is_complete = 1,
             .thread = {{dispatched.grid_size_x, 0, 0}, {dispatched.workgroup_size_x, 0, 0}},
             .bytes = *static_cast<const u64*>(dispatched.kernarg_address),
             .site = "twin:1:2"};
  return HSA_STATUS_ERROR_EXCEPTION;
}

[[gnu::constructor]] void install() {
  fake_hsa::define_kernel("transfers_kernel", play_transfers);
  fake_hsa::define_kernel("ask_kernel", play_failure);
  fake_hsa::define_kernel(maintenance_kernel().name, [](const packet& dispatched) {
    maintenance_kernel().on_host(dispatched.kernarg_address);
    return HSA_STATUS_SUCCESS;
  });
}

}  // namespace
}  // namespace lanemalloc::detail::mlir_support
