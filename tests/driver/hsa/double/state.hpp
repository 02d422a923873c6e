// What the parts of the fake runtime share.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "driver/hsa/double/fake_hsa.hpp"

namespace fake_hsa {

constexpr std::size_t page_bytes = 4096;
constexpr std::size_t most_group_bytes = 65536;
constexpr std::uint64_t ticks_per_second = 1'000'000'000;

// The agents, in order, are a CPU with no memory, a CPU, an NPU and the GPUs.
constexpr std::uint64_t cpu_agent = 2;
constexpr std::uint64_t first_gpu_agent = 4;

struct pool {
  std::uint64_t owner;
  hsa_amd_segment_t segment;
  std::uint32_t flags;
};

// An allocation from a pool, a mapping, or a loaded code object.
struct region {
  std::size_t bytes = 0;
  std::uint64_t owner = 0;
  memory kind = memory::unreachable;
  std::set<std::uint64_t> users;
  std::uint64_t handle = 0;  // of a mapping's memory
};

struct physical_memory {
  std::size_t bytes;
  std::uint64_t owner;
  bool is_released = false;
  bool is_mapped = false;
};

struct signal {
  hsa_signal_value_t value = 0;
  // A copy happens only once somebody waits for it.
  std::function<void()> on_wait;
};

struct symbol {
  std::string name;
  std::uint64_t address;
  bool is_kernel;
};

struct executable {
  std::uint64_t agent = 0;
  std::uint64_t reader = 0;
  char* base = nullptr;
  bool is_frozen = false;
  int running_kernels = 0;
  std::vector<symbol> symbols;
};

struct queue {
  hsa_queue_t ring{};
  hsa_kernel_dispatch_packet_t* packets = nullptr;  // the processor's own view of them
  std::uint64_t agent = 0;
  std::function<void(hsa_status_t)> on_error;
  std::uint64_t read_index = 0;
  std::uint64_t write_index = 0;
  std::uint64_t announced = 0;  // packets that the doorbell has rung for
  bool is_running = false;
  bool is_stopped = false;
  std::thread processor;
};

struct state {
  machine description;
  bool is_initialized = false;
  bool spoils_copy = false;
  hook before_each_call;
  std::map<std::string, kernel> kernels;
  std::vector<std::string> violations;
  std::uint64_t last_handle = 1000;

  std::vector<pool> pools;  // a handle is an index plus one
  std::map<std::uint64_t, std::size_t> used;
  std::set<std::uint64_t> with_stale_caches;
  std::map<char*, region> regions;
  std::map<char*, std::size_t> reservations;
  std::map<std::uint64_t, physical_memory> physical;
  std::map<std::uint64_t, signal> signals;
  std::map<std::uint64_t, std::string_view> readers;
  std::map<std::uint64_t, executable> executables;
  std::map<const hsa_queue_t*, std::shared_ptr<queue>> queues;
};

// None of these is ever destroyed. The mutex guards the state, and the condition is any change.
state& now();
std::mutex& state_mutex();
std::condition_variable& changed();

// Holds the lock for one call, unless the hook fails it.
class call {
 public:
  explicit call(const char* name);

  [[nodiscard]] hsa_status_t refusal() const { return refusal_; }
  // Records a violation, and returns `status`.
  hsa_status_t breaks(std::string_view rule,  // NOLINT(modernize-use-nodiscard)
                      hsa_status_t status = HSA_STATUS_ERROR_INVALID_ARGUMENT) const;
  std::unique_lock<std::mutex>& lock() { return lock_; }

 private:
  const char* name_;
  std::unique_lock<std::mutex> lock_;
  hsa_status_t refusal_ = HSA_STATUS_SUCCESS;
};

#define FAKE_HSA_ENTER()         \
  fake_hsa::call self(__func__); \
  if (self.refusal() != HSA_STATUS_SUCCESS) return self.refusal()

// The rest need the lock.
void note_violation(const std::string& text);
bool is_gpu(std::uint64_t agent);
const pool* find_pool(hsa_amd_memory_pool_t handle);
memory reach(std::uint64_t agent, const void* start, std::size_t bytes);
char* map_pages(std::size_t bytes, int protection);

// Returns the rule that a packet breaks. Else, for a dispatch, it sets `code` and `name`.
const char* judge_packet(const hsa_kernel_dispatch_packet_t& packet, std::uint64_t agent,
                         executable*& code, std::string& name);
std::size_t argument_bytes(const hsa_kernel_dispatch_packet_t& packet);

// Until `stop_watching`, the producer's view of those packets takes stores one at a time.
void watch_packets(void* packets, std::size_t bytes);
void stop_watching(const void* packets);
// Whether a packet was written together with its header, or after it, since the last call.
bool take_early_header();

}  // namespace fake_hsa
