// The fake runtime's system, agents and pools.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "driver/hsa/double/state.hpp"

namespace fake_hsa {
namespace {

std::vector<std::pair<hsa_amd_system_event_callback_t, void*>> event_handlers;

// A caller that gives too little room is the sanitizers' to find.
template <class Value>
hsa_status_t answer(void* place, Value value) {
  std::memcpy(place, &value, sizeof value);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t answer_name(void* place, const std::string& name) {
  std::memset(place, 0, 64);
  name.copy(static_cast<char*>(place), 63);
  return HSA_STATUS_SUCCESS;
}

}  // namespace

bool is_gpu(std::uint64_t agent) {
  return agent >= first_gpu_agent && agent - first_gpu_agent < now().description.gpus.size();
}

const pool* find_pool(hsa_amd_memory_pool_t handle) {
  return handle.handle - 1 < now().pools.size() ? &now().pools[handle.handle - 1] : nullptr;
}

hsa_status_t fault_at(std::uint64_t address) {
  hsa_amd_event_t event{};
  event.event_type = HSA_AMD_GPU_MEMORY_FAULT_EVENT;
  event.memory_fault.virtual_address = address;
  std::unique_lock lock(state_mutex());
  const auto handlers = event_handlers;
  lock.unlock();
  bool is_taken = false;
  for (const auto& [handler, data] : handlers) is_taken |= handler(&event, data) == 0;
  if (is_taken) return static_cast<hsa_status_t>(HSA_STATUS_ERROR_MEMORY_FAULT);
  std::fputs("Memory access fault by GPU\n", stderr);
  std::abort();
}

extern "C" {

hsa_status_t hsa_init() {
  FAKE_HSA_ENTER();
  now().is_initialized = true;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_status_string(hsa_status_t status, const char** status_string) {
  switch (status) {
#define FAKE_HSA_NAME(name) \
  case name:                \
    return answer(status_string, #name ": A sentence about it.");
    FAKE_HSA_NAME(HSA_STATUS_ERROR)
    FAKE_HSA_NAME(HSA_STATUS_ERROR_EXCEPTION)
    FAKE_HSA_NAME(HSA_STATUS_ERROR_FATAL)
    FAKE_HSA_NAME(HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS)
    FAKE_HSA_NAME(HSA_STATUS_ERROR_OUT_OF_RESOURCES)
    FAKE_HSA_NAME(HSA_STATUS_ERROR_VARIABLE_UNDEFINED)
    default:
      return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void* value) {
  FAKE_HSA_ENTER();
  if (attribute == HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) return answer(value, ticks_per_second);
  if (attribute != HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED) return self.breaks("attribute");
  return answer(value, now().description.virtual_memory);
}

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t callback,
                                                   void* data) {
  FAKE_HSA_ENTER();
  event_handlers.emplace_back(callback, data);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void*), void* data) {
  FAKE_HSA_ENTER();
  const std::uint64_t end = first_gpu_agent + now().description.gpus.size();
  self.lock().unlock();
  for (std::uint64_t agent = 1; agent < end; ++agent) {
    if (const hsa_status_t status = callback({agent}, data); status != 0) return status;
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void* value) {
  FAKE_HSA_ENTER();
  if (attribute == HSA_AGENT_INFO_DEVICE) {
    if (is_gpu(agent.handle)) return answer(value, HSA_DEVICE_TYPE_GPU);
    return answer(value, agent.handle <= cpu_agent ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_DSP);
  }
  if (!is_gpu(agent.handle)) return self.breaks("it is no GPU", HSA_STATUS_ERROR_INVALID_AGENT);
  const gpu& described = now().description.gpus[agent.handle - first_gpu_agent];
  switch (static_cast<int>(attribute)) {
    case HSA_AGENT_INFO_NAME:
      return answer_name(value, described.architecture);
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
      return answer_name(value, "Fake AMD GPU");
    case HSA_AMD_AGENT_INFO_DOMAIN:
      return answer(value, std::uint32_t{1});
    case HSA_AMD_AGENT_INFO_BDFID:
      return answer(value, (described.pci_bus << 8) | (3U << 3) | std::uint32_t(agent.handle % 8));
    case HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES:
      return answer<std::uint64_t>(
          value, now().description.is_integrated ? HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU : 0);
    case HSA_AMD_AGENT_INFO_MEMORY_AVAIL:
      return answer<std::uint64_t>(value, now().description.total_bytes - now().used[agent.handle]);
    default:
      return self.breaks("attribute");
  }
}

hsa_status_t hsa_amd_agent_memory_pool_get_info(hsa_agent_t agent, hsa_amd_memory_pool_t /*pool*/,
                                                hsa_amd_agent_memory_pool_info_t attribute,
                                                void* value) {
  FAKE_HSA_ENTER();
  if (!is_gpu(agent.handle) || attribute != HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS) {
    return self.breaks("here, a GPU's access");
  }
  return answer(value, now().description.are_peers
                           ? HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT
                           : HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED);
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(
    hsa_agent_t agent, hsa_status_t (*callback)(hsa_amd_memory_pool_t, void*), void* data) {
  FAKE_HSA_ENTER();
  const std::vector<pool> pools = now().pools;
  self.lock().unlock();
  for (std::size_t index = 0; index < pools.size(); ++index) {
    if (pools[index].owner != agent.handle) continue;
    if (const hsa_status_t status = callback({index + 1}, data); status != 0) return status;
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t memory_pool,
                                          hsa_amd_memory_pool_info_t attribute, void* value) {
  FAKE_HSA_ENTER();
  const pool* const found = find_pool(memory_pool);
  if (found == nullptr) return self.breaks("no such pool");
  const bool is_global = found->segment == HSA_AMD_SEGMENT_GLOBAL;
  switch (attribute) {
    case HSA_AMD_MEMORY_POOL_INFO_SEGMENT:
      return answer(value, found->segment);
    case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS:
      return is_global ? answer(value, found->flags) : self.breaks("only a global pool has flags");
    case HSA_AMD_MEMORY_POOL_INFO_SIZE:
      return answer(value, is_global ? now().description.total_bytes : most_group_bytes);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED:
      return answer(value, is_global);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE:
      return answer(value, now().description.granule);
    default:
      return self.breaks("attribute");
  }
}

}  // extern "C"
}  // namespace fake_hsa
