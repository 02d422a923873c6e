#include "attach/heap_table.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <lanemalloc/core/layout/layout.hpp>
#include <list>
#include <map>
#include <mutex>
#include <new>
#include <string>
#include <utility>

#include "common/error_text.hpp"
#include "common/immortal.hpp"
#include "diagnostics/messages.hpp"
#include "driver/cuda/primary_context.hpp"
#include "driver/driver.hpp"
#include "heap/heap_plan.hpp"
#include "heap/live_heaps.hpp"
#include "heap/option_table.hpp"

namespace lanemalloc::detail {
namespace {

using clock = std::chrono::steady_clock;

// Memory may come free, so a failure is not final. But a program that fills the card and never
// calls malloc should not pay for an attempt at every launch.
constexpr auto retry_interval = std::chrono::milliseconds(100);

struct device_entry {
  std::optional<heap> owner;
  std::uint64_t primary_id = 0;  // of the context that `owner` was made in
  std::uint64_t kept_id = 0;     // of the one that is held for the sake of other contexts
  std::optional<std::size_t> nominal_size;
  std::optional<clock::time_point> failed_at;
  failure_text failure{};
};

class local_table final : public heap_table {
 public:
  acquired_heap acquire(const device_context& current, failure_text& why) noexcept override {
    const std::scoped_lock lock(mutex_);
    const bool is_cpu = current.device == host_device;
    device_entry* entry = entry_for(current.device - (is_cpu ? static_cast<int>(current.id) : 0));
    if (entry == nullptr) {
      why = {"lanemalloc: the host is out of memory"};
      return {};
    }
    if (!entry->failed_at || clock::now() - *entry->failed_at >= retry_interval) {
      try {
        heap& ready = ensure_heap(*entry, current);
        const acquired_heap found{.owner = &ready, .handle = ready.ref().handle()};
        entry->failed_at.reset();
        watch_for_exit();
        return found;
      } catch (const std::exception& failure) {
        record_failure(*entry, current.device, failure);
      }
    }
    why = entry->failure;
    return {};
  }

  void make_final_reports(int device) noexcept override {
    const std::scoped_lock lock(mutex_);
    live_heap::read_tracked_on(device);
    const auto found = devices_.find(device);
    if (found == devices_.end()) return;
    if (const std::optional<heap>& owner = found->second.owner) detail::make_final_reports(*owner);
  }

  void forget(int device) noexcept override {
    const std::scoped_lock lock(mutex_);
    devices_.erase(device);
    advance_epoch();
  }

  bool set_nominal_size(int device, std::size_t bytes) noexcept override {
    const std::scoped_lock lock(mutex_);
    device_entry* entry = entry_for(device);
    if (entry != nullptr) entry->nominal_size = bytes;
    return entry != nullptr;
  }

  std::optional<std::size_t> nominal_size(int device) noexcept override {
    const std::scoped_lock lock(mutex_);
    const auto found = devices_.find(device);
    return found == devices_.end() ? std::nullopt : found->second.nominal_size;
  }

  void* shared_state(const char* name, void* (*make)()) noexcept override {
    const std::scoped_lock lock(states_mutex_);
    try {
      void*& state = shared_states_[name];
      return state == nullptr ? state = make() : state;
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }

  heap* add_heap(int device, bool is_on_host, failure_text& why) noexcept override {
    const std::scoped_lock lock(mutex_);
    try {
      options settings = options().device(device);
      if (is_on_host) settings.set("placement", "host");
      std::optional<primary_context> primary;
      if (is_cuda_device(device)) primary.emplace(device);
      heap& added = further_heaps_.emplace_back(settings);
      if (primary) primary->keep_alive();
      return &added;
    } catch (const std::exception& failure) {
      write_message(why, failure);
    }
    return nullptr;
  }

  bool configure(const char* limit, bool checks, failure_text& why) noexcept override {
    const std::scoped_lock lock(mutex_);
    try {
      settings wanted;
      wanted.check = checks;
      if (*limit != '\0') apply_option("limit", limit, wanted);
      if (wanted.limit && !wanted.limit->percent)
        require_limit(wanted.limit->bytes, least_limit_anywhere);
      for (const auto& [device, entry] : devices_) {
        if (entry.owner && is_cuda_device(device)) change(*entry.owner, wanted);
      }
      if (wanted.limit) options_.set("limit", limit);
      if (checks) options_.set("check", "1");
      return true;
    } catch (const std::exception& failure) {
      write_message(why, failure);
    }
    return false;
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): the table's heaps are never moved from.
  [[nodiscard]] heap_demand demand(int device) noexcept override {
    const std::scoped_lock lock(mutex_);
    const auto found = devices_.find(device);
    if (found == devices_.end()) return {};
    const std::optional<heap>& owner = found->second.owner;
    return owner ? owner_of(*owner).demand() : heap_demand{};
  }

  void listen(message_listener listener) noexcept override { set_message_listener(listener); }
  void report() noexcept override { live_heap::report_in_all(); }

  [[nodiscard]] hsa::heap_range amd_heap_at(const void* address) const noexcept override {
    return hsa::heap_at(address);
  }

 private:
  // In `exit`, a static destructor's launch must come back here, so that the heap is read again.
  void watch_for_exit() {
    if (std::exchange(watches_for_exit_, true)) return;
    process_ = getpid();
    live_heap::read_again_in_exit();
    std::atexit([] { immortal<local_table>().note_exit(); });
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): the table's heaps are never moved from.
  void note_exit() noexcept {
    // Whoever has the lock may be making a heap, and a child of `fork` has none of these.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || getpid() != process_) return;
    watches_for_exit_ = false;
    advance_epoch();
    if (!is_under_compute_sanitizer()) return;
    // It would report their mappings as leaks. A later launch makes a new heap.
    std::erase_if(devices_, [](const auto& each) {
      failure_text why{};
      const std::optional<heap>& owner = each.second.owner;
      if (!owner || !is_cuda_device(each.first)) return false;
      static_cast<void>(owner_of(*owner).verify(why));
      return owner_of(*owner).stats(why).live_blocks == 0 && why[0] == '\0';
    });
  }

  device_entry* entry_for(int device) noexcept {
    try {
      return &devices_[device];
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }

  // The heap lives in the primary context even if the program launches from contexts of its own.
  // Those can then come and go, and a new primary id always means a reset.
  heap& ensure_heap(device_entry& entry, const device_context& current) {
    if (!is_cuda_device(current.device)) {
      return entry.owner ? *entry.owner : entry.owner.emplace(options_.device(current.device));
    }
    const primary_context primary(current.device);
    if (entry.owner && entry.primary_id != primary.id()) {
      entry.owner.reset();
      advance_epoch();
    }
    if (!entry.owner) {
      entry.owner.emplace(options_.device(current.device));
      entry.primary_id = primary.id();
    }
    if (primary.id() != current.id && entry.kept_id != primary.id()) {
      primary.keep_alive();
      entry.kept_id = primary.id();
    }
    return *entry.owner;
  }

  static void change(const heap& owner, const settings& wanted) {
    if (wanted.check && !heap_handle(owner.ref().handle()).is_checked()) {
      throw error("lanemalloc: the heap of " + device_name(owner.device()) +
                  " is already in use, and checks can be turned on only before that");
    }
    if (wanted.limit) owner.set_limit(bytes_on(owner.device(), *wanted.limit));
  }

  static void record_failure(device_entry& entry, int device,
                             const std::exception& failure) noexcept try {
    write_message(entry.failure, failure);
    if (std::exchange(entry.failed_at, clock::now())) return;
    print_lines(std::string(without_prefix(entry.failure.data())) + '\n' + device_name(device) +
                " has no heap, so malloc returns NULL there");
  } catch (const std::bad_alloc&) {
    return;
  }

  // A heap's own launches can come back here, through the driver's hooks, for the heap they run on.
  std::recursive_mutex mutex_;
  std::map<int, device_entry> devices_;
  options options_;
  bool watches_for_exit_ = false;
  pid_t process_ = 0;
  std::list<heap> further_heaps_;
  // Constructors take this under the dynamic loader's lock, which the making of a heap needs.
  std::mutex states_mutex_;
  std::map<std::string, void*> shared_states_;
};

}  // namespace

heap_table& local_heap_table() noexcept { return immortal<local_table>(); }

}  // namespace lanemalloc::detail
