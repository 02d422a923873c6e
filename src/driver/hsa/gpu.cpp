#include "driver/hsa/gpu.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "common/error_text.hpp"
#include "driver/hsa/progress.hpp"

namespace lanemalloc::detail::hsa {
namespace {

constexpr std::size_t staging_bytes = std::size_t{4} << 20;

template <class Value>
Value ask(agent subject, int attribute) {
  Value value{};
  check(runtime().agent_info(subject, attribute, &value), "hsa_agent_get_info");
  return value;
}

template <class Value>
Value ask(pool subject, int attribute) {
  Value value{};
  check(runtime().pool_info(subject, attribute, &value), "hsa_amd_memory_pool_get_info");
  return value;
}

// The runtime writes 64 bytes.
std::string ask_name(agent subject, int attribute) {
  return ask<std::array<char, 65>>(subject, attribute).data();
}

template <class Handle>
status collect(Handle found, void* all) {
  static_cast<std::vector<Handle>*>(all)->push_back(found);
  return success;
}

// The first of each kind.
struct pools {
  pool coarse_grained;
  pool fine_grained;
  pool for_arguments;
  pool group;

  void add_those_of(agent owner) {
    std::vector<pool> all;
    check(runtime().each_pool(owner, collect<pool>, &all), "hsa_amd_agent_iterate_memory_pools");
    for (const pool each : all) {
      const int segment = ask<int>(each, pool_segment);
      if (segment == segment_group) group = each;
      if (segment != segment_global || !ask<bool>(each, pool_allocates)) continue;
      const auto flags = ask<std::uint32_t>(each, pool_flags);
      const auto offer = [&](pool& kind, std::uint32_t flag) {
        if (kind.value == 0 && (flags & flag) != 0) kind = each;
      };
      offer(coarse_grained, pool_coarse_grained);
      offer(fine_grained, pool_fine_grained);
      offer(for_arguments, pool_for_arguments);
    }
  }
};

// The calls alone are not enough: the kernel and libdrm must be recent too.
bool supports_virtual_memory() {
  bool supported = false;
  if (runtime().has_virtual_memory_calls) {
    check(runtime().system_info(system_virtual_memory, &supported), "hsa_system_get_info");
  }
  return supported;
}

gpu describe(agent self, gpu found) {
  found.self = self;
  found.architecture = ask_name(self, agent_name);
  found.product = ask_name(self, agent_product_name);
  found.pci_domain = ask<std::uint32_t>(self, agent_pci_domain);
  found.pci_slot = ask<std::uint32_t>(self, agent_pci_location) >> 3;
  // Runtimes before ROCm 6.1 refuse this question.
  std::array<std::uint8_t, 8> properties{};
  runtime().agent_info(self, agent_memory_properties, properties.data());
  found.is_integrated = (properties[0] & property_integrated) != 0;
  pools own;
  own.add_those_of(self);
  if (own.group.value != 0) found.most_group_bytes = ask<std::size_t>(own.group, pool_bytes);
  found.device_pool = own.coarse_grained;
  if (found.device_pool.value == 0) return found;
  found.total_bytes = ask<std::size_t>(found.device_pool, pool_bytes);
  found.granule = std::max(ask<std::size_t>(found.device_pool, pool_granule), smallest_granule);
  return found;
}

std::vector<agent> peers_of(const gpu& owner, const std::vector<gpu>& all) {
  std::vector<agent> peers;
  for (const gpu& other : all) {
    if (&other == &owner || owner.device_pool.value == 0) continue;
    int access = access_never_allowed;
    check(runtime().agent_pool_info(other.self, owner.device_pool, agent_pool_access, &access),
          "hsa_amd_agent_memory_pool_get_info");
    if (access != access_never_allowed) peers.push_back(other.self);
  }
  return peers;
}

gpu_list list_gpus() {
  const auto none = [](std::string reason) {
    return gpu_list{.gpus = {}, .failure = std::move(reason)};
  };
  const api& hsa = runtime();
  if (!hsa.is_installed && hsa.load_error[0] != '\0') {
    return none(std::string("the ROCm runtime does not load: ") + hsa.load_error.data());
  }
  if (!hsa.is_installed) return none("no ROCm runtime (libhsa-runtime64.so.1) is installed");
  if (hsa.missing_symbol != nullptr) {
    return none(std::string("the ROCm runtime is too old: it has no ") + hsa.missing_symbol);
  }
  if (const status started = hsa.init(); started != success) {
    return none(std::string("hsa_init failed with ") + error_name(started) +
                "; it needs the amdgpu driver, and access to /dev/kfd and /dev/dri");
  }

  std::vector<agent> agents;
  check(hsa.each_agent(collect<agent>, &agents), "hsa_iterate_agents");
  gpu common;
  common.has_virtual_memory = supports_virtual_memory();
  // A NUMA node may have processors and no memory.
  for (const agent each : agents) {
    if (common.host.value != 0 || ask<int>(each, agent_device_type) != device_cpu) continue;
    pools own;
    own.add_those_of(each);
    if (own.fine_grained.value == 0 || own.for_arguments.value == 0) continue;
    common.host = each;
    common.shared_pool = own.fine_grained;
    common.argument_pool = own.for_arguments;
  }
  if (common.host.value == 0) return none("the ROCm runtime offers no fine-grained host memory");

  gpu_list found;
  for (const agent each : agents) {
    if (ask<int>(each, agent_device_type) != device_gpu) continue;
    common.device = first_amd_device + static_cast<int>(found.gpus.size());
    found.gpus.push_back(describe(each, common));
  }
  for (gpu& owner : found.gpus) owner.peers = peers_of(owner, found.gpus);
  return found.gpus.empty() ? none("the ROCm runtime lists none") : found;
}

pool_memory allocate(pool from, std::size_t bytes) {
  void* memory = nullptr;
  check(runtime().pool_allocate(from, std::max<std::size_t>(bytes, 1), 0, &memory),
        "hsa_amd_memory_pool_allocate");
  return pool_memory(memory);
}

pool_memory allocate_for(agent user, pool from, std::size_t bytes) {
  pool_memory memory = allocate(from, bytes);
  check(runtime().allow_access(1, &user, nullptr, memory.get()), "hsa_amd_agents_allow_access");
  return memory;
}

// Not hsa_memory_copy, which takes a range that spans two mappings for the host's own memory.
void copy(void* to, agent receiver, const void* from, agent sender, std::size_t bytes) {
  progress copied(1);
  check(runtime().copy(to, receiver, from, sender, bytes, 0, nullptr, copied.add()),
        "hsa_amd_memory_async_copy");
  if (!copied.wait_for(1)) fail("a copy failed: " + copied.fault());
}

}  // namespace

std::size_t gpu::free_bytes() const {
  std::uint64_t bytes = 0;
  const status asked = runtime().agent_info(self, agent_free_bytes, &bytes);
  // An older runtime or kernel cannot tell.
  if (asked == error_invalid_argument) return total_bytes;
  check(asked, "hsa_agent_get_info");
  return std::min<std::size_t>(bytes, total_bytes);
}

pool_memory gpu::allocate_on_device(std::size_t bytes) const {
  return allocate(device_pool, bytes);
}

pool_memory gpu::allocate_shared(std::size_t bytes) const {
  return allocate_for(self, shared_pool, bytes);
}

pool_memory gpu::allocate_arguments(std::size_t bytes) const {
  return allocate_for(self, argument_pool, bytes);
}

void gpu::copy_to_device(device_address to, const void* from, std::size_t bytes) const {
  const pool_memory staged = allocate_shared(std::min(bytes, staging_bytes));
  for (std::size_t done = 0; done < bytes; done += staging_bytes) {
    const std::size_t part = std::min(bytes - done, staging_bytes);
    std::memcpy(staged.get(), static_cast<const char*>(from) + done, part);
    copy(reinterpret_cast<void*>(to + done), self, staged.get(), host, part);
  }
}

void gpu::copy_from_device(void* to, device_address from, std::size_t bytes) const {
  const pool_memory staged = allocate_shared(std::min(bytes, staging_bytes));
  for (std::size_t done = 0; done < bytes; done += staging_bytes) {
    const std::size_t part = std::min(bytes - done, staging_bytes);
    copy(staged.get(), host, reinterpret_cast<const void*>(from + done), self, part);
    std::memcpy(static_cast<char*>(to) + done, staged.get(), part);
  }
}

// A copy of nothing would never complete its signal.
void gpu::copy_within(device_address to, device_address from, std::size_t bytes) const {
  if (bytes == 0) return;
  copy(reinterpret_cast<void*>(to), self, reinterpret_cast<const void*>(from), self, bytes);
}

gpu_list survey() {
  try {
    return list_gpus();
  } catch (const std::runtime_error& failure) {
    return {.gpus = {}, .failure = without_prefix(failure.what())};
  }
}

gpu open_gpu(int device) {
  const gpu_list found = survey();
  const auto index = static_cast<std::size_t>(device - first_amd_device);
  const std::string refusal = "cannot use AMD GPU " + std::to_string(index) + ": ";
  if (found.gpus.empty()) fail(refusal + found.failure);
  if (index >= found.gpus.size()) {
    fail(refusal + "the ROCm runtime lists " + std::to_string(found.gpus.size()));
  }
  if (found.gpus[index].device_pool.value == 0) fail(refusal + "it has no memory of its own");
  return found.gpus[index];
}

}  // namespace lanemalloc::detail::hsa
