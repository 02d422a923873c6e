// The fake runtime's state, and what a test can do with it.
#include <cstdio>
#include <utility>

#include "driver/hsa/double/state.hpp"

namespace fake_hsa {
namespace {

state fresh_state(const machine& description) {
  constexpr std::uint32_t fine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
  constexpr std::uint32_t coarse = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
  state fresh;
  fresh.description = description;
  // The wrong pool of each agent comes first.
  for (const std::uint32_t flags :
       {coarse, fine, fine | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT}) {
    fresh.pools.push_back({cpu_agent, HSA_AMD_SEGMENT_GLOBAL, flags});
  }
  for (std::size_t index = 0; index < description.gpus.size(); ++index) {
    fresh.pools.push_back({first_gpu_agent + index, HSA_AMD_SEGMENT_GLOBAL, fine});
    fresh.pools.push_back({first_gpu_agent + index, HSA_AMD_SEGMENT_GLOBAL, coarse});
    fresh.pools.push_back({first_gpu_agent + index, HSA_AMD_SEGMENT_GROUP, 0});
  }
  return fresh;
}

}  // namespace

state& now() {
  static auto* const current = new state(fresh_state({}));
  return *current;
}

std::mutex& state_mutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

std::condition_variable& changed() {
  static auto* const condition = new std::condition_variable;
  return *condition;
}

call::call(const char* name) : name_(name), lock_(state_mutex()) {
  if (const hook before = now().before_each_call) {
    lock_.unlock();
    refusal_ = before(name);
    lock_.lock();
  }
  if (refusal_ == HSA_STATUS_SUCCESS && !now().is_initialized &&
      std::string_view(name) != "hsa_init") {
    refusal_ = breaks("hsa_init comes first", HSA_STATUS_ERROR_NOT_INITIALIZED);
  }
}

hsa_status_t call::breaks(std::string_view rule, hsa_status_t status) const {
  note_violation(std::string(name_) + ": " + std::string(rule));
  return status;
}

void note_violation(const std::string& text) {
  std::fprintf(stderr, "fake_hsa: %s\n", text.c_str());
  now().violations.push_back(text);
}

void power_on(const machine& description) {
  std::unique_lock lock(state_mutex());
  const auto abandoned = std::exchange(now().queues, {});
  for (const auto& entry : abandoned) entry.second->is_stopped = true;
  changed().notify_all();
  lock.unlock();
  for (const auto& entry : abandoned) entry.second->processor.join();
  lock.lock();
  now() = fresh_state(description);
}

void set_hook(hook before_each_call) {
  const std::scoped_lock lock(state_mutex());
  now().before_each_call = std::move(before_each_call);
}

void spoil_next_copy() {
  const std::scoped_lock lock(state_mutex());
  now().spoils_copy = true;
}

void define_kernel(const std::string& name, kernel body) {
  const std::scoped_lock lock(state_mutex());
  now().kernels[name] = std::move(body);
}

memory memory_at(std::size_t gpu, const void* start, std::size_t bytes) {
  const std::scoped_lock lock(state_mutex());
  return reach(first_gpu_agent + gpu, start, bytes);
}

bool has_stale_caches(std::size_t gpu) {
  const std::scoped_lock lock(state_mutex());
  return now().with_stale_caches.contains(first_gpu_agent + gpu);
}

std::size_t used_bytes(std::size_t gpu) {
  const std::scoped_lock lock(state_mutex());
  return now().used[first_gpu_agent + gpu];
}

void leave_free(std::size_t gpu, std::size_t bytes) {
  const std::scoped_lock lock(state_mutex());
  now().used[first_gpu_agent + gpu] = now().description.total_bytes - bytes;
}

std::vector<std::string> live_objects() {
  const std::scoped_lock lock(state_mutex());
  std::vector<std::string> kinds;
  const auto list = [&](const auto& objects, const char* kind) {
    if (!objects.empty()) kinds.push_back(std::to_string(objects.size()) + " " + kind);
  };
  list(now().regions, "allocations or mappings");
  list(now().reservations, "address ranges");
  list(now().physical, "memory handles");
  list(now().signals, "signals");
  list(now().readers, "readers");
  list(now().executables, "executables");
  list(now().queues, "queues");
  return kinds;
}

std::vector<std::string> take_violations() {
  const std::scoped_lock lock(state_mutex());
  return std::exchange(now().violations, {});
}

}  // namespace fake_hsa
