// Controls the stand-in for libhsa-runtime64.so.1, which is built against ROCr's headers. Its GPUs
// are host memory. It loads real code objects and holds each dispatch to the kernel's descriptor,
// but runs no GPU instruction: a function of the test's plays the kernel.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace fake_hsa {

struct gpu {
  std::string architecture;
  std::uint32_t pci_bus = 0;
};

struct machine {
  std::vector<gpu> gpus{{"gfx942", 0x1b}, {"gfx1030", 0xc1}};
  std::size_t total_bytes = std::size_t{1} << 30;  // on each
  std::size_t granule = 4096;
  bool virtual_memory = true;
  bool is_integrated = false;
  bool are_peers = false;
  // Follows every store to the next queue's packets. Only if `can_watch_packets`.
  bool watches_packets = false;
};

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
constexpr bool can_watch_packets = true;
#else
constexpr bool can_watch_packets = false;
#endif

// Forgets every object, kernel, hook and violation. Handlers of events stay.
void power_on(const machine& description = {});

// Runs before each call that has a status, on the caller's thread and with no lock held. A failure
// is returned in place of making the call.
using hook = std::function<hsa_status_t(std::string_view call)>;
void set_hook(hook before_each_call);
// The next copy starts, and then reports a failure through its signal.
void spoil_next_copy();

// Runs once for each dispatch, on the queue's thread and with no lock held. A failure stops the
// queue, as a trap does.
using kernel = std::function<hsa_status_t(const hsa_kernel_dispatch_packet_t&)>;
void define_kernel(const std::string& name, kernel body);
// For a kernel to call and return. Like the runtime, it aborts unless a handler takes the fault.
hsa_status_t fault_at(std::uint64_t address);

enum class memory { unreachable, coarse_grained, fine_grained, for_arguments };
// What that GPU finds in the whole range.
[[nodiscard]] memory memory_at(std::size_t gpu, const void* start, std::size_t bytes);
// Whether a copy has written to its memory since it last acquired at system scope.
[[nodiscard]] bool has_stale_caches(std::size_t gpu);
[[nodiscard]] std::size_t used_bytes(std::size_t gpu);
void leave_free(std::size_t gpu, std::size_t bytes);

// One entry for each kind of object of which some exist.
[[nodiscard]] std::vector<std::string> live_objects();
// Breaches of the documented rules since the last call. Each is also written to standard error.
[[nodiscard]] std::vector<std::string> take_violations();

}  // namespace fake_hsa
