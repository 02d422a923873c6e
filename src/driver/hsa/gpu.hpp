// An AMD GPU as the HSA runtime offers it: its memory, and copies to and from it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "driver/driver.hpp"
#include "driver/hsa/api.hpp"

namespace lanemalloc::detail::hsa {

struct free_to_pool {
  void operator()(void* memory) const noexcept { runtime().pool_free(memory); }
};
// It starts a page. Freeing it does not wait for kernels.
using pool_memory = std::unique_ptr<void, free_to_pool>;

// It owns nothing, and stays valid until the process ends. Any thread may call its members, which
// throw `lanemalloc::error` and do not wait for kernels.
struct gpu {
  int device = 0;            // an `amd_device`
  std::string architecture;  // such as "gfx942"
  std::string product;
  std::uint32_t pci_domain = 0;
  std::uint32_t pci_slot = 0;  // 32 times the bus, plus the device
  std::size_t total_bytes = 0;
  std::size_t granule = 0;
  std::size_t most_group_bytes = 0;  // of a block's shared memory
  bool has_virtual_memory = false;
  bool is_integrated = false;

  agent self;
  agent host;
  std::vector<agent> peers;  // the other GPUs that can reach its memory
  pool device_pool;          // coarse-grained: coherent with the host only between kernels
  pool shared_pool;          // the host's, and fine-grained: coherent during them too
  pool argument_pool;        // likewise

  [[nodiscard]] std::size_t free_bytes() const;
  [[nodiscard]] pool_memory allocate_on_device(std::size_t bytes) const;
  // These two have the same address on both sides, and arbitrary contents.
  [[nodiscard]] pool_memory allocate_shared(std::size_t bytes) const;
  [[nodiscard]] pool_memory allocate_arguments(std::size_t bytes) const;

  // Complete when they return. The GPU's caches show what they wrote only after an acquire at
  // system scope, with which every launch on a `queue` starts.
  void copy_to_device(device_address to, const void* from, std::size_t bytes) const;
  void copy_from_device(void* to, device_address from, std::size_t bytes) const;
  void copy_within(device_address to, device_address from, std::size_t bytes) const;
};

struct gpu_list {
  std::vector<gpu> gpus;  // in the runtime's order
  std::string failure;    // why there are none
};

// Both start the runtime, which is never shut down: heaps are destroyed in exit handlers too.
gpu_list survey();
// `device` is an `amd_device`.
gpu open_gpu(int device);

}  // namespace lanemalloc::detail::hsa
