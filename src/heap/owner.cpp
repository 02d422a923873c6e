#include "heap/owner.hpp"

#include <atomic>
#include <chrono>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/background_task.hpp"
#include "common/error_text.hpp"
#include "common/sizes.hpp"
#include "diagnostics/heap_reader.hpp"
#include "diagnostics/inspection.hpp"
#include "diagnostics/messages.hpp"
#include "diagnostics/occupancy.hpp"
#include "diagnostics/summary.hpp"
#include "diagnostics/trace.hpp"
#include "driver/driver.hpp"
#include "heap/final_report.hpp"
#include "heap/heap_link.hpp"
#include "heap/heap_memory.hpp"
#include "heap/heap_plan.hpp"
#include "heap/live_heaps.hpp"
#include "heap/maintenance_runner.hpp"
#include "heap/pack.hpp"
#include "heap/profiler.hpp"
#include "heap/service_thread.hpp"
#include "heap/service_watchdog.hpp"
#include "heap/site_memory.hpp"
#include "heap/trimmer.hpp"

namespace lanemalloc::detail {
namespace {

constexpr std::chrono::seconds kernel_patience{5};

void announce_fixed_region(std::uint64_t bytes) {
  static std::atomic_flag announced;
  // Relaxed: the flag carries no data.
  if (announced.test_and_set(std::memory_order_relaxed)) return;
  print_lines("this device has no virtual memory API, so the heap is a fixed region of " +
              format_size(bytes) + " and cannot grow. LANEMALLOC_LIMIT sets its size.");
}

void announce_sanitizer(std::uint64_t bytes) {
  static std::atomic_flag announced;
  // Relaxed: the flag carries no data.
  if (announced.test_and_set(std::memory_order_relaxed)) return;
  print_lines("compute-sanitizer does not see memory that is mapped during a kernel, so " +
              format_size(bytes) + " is mapped now. LANEMALLOC_RESERVE sets how much.");
}

// See heap_owner.
template <class Body>
auto guard(failure_text& why, Body body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception& failure) {
    write_message(why, failure);
  }
  return decltype(body())();
}

// Each member uses those above it, so they are also destroyed in the right order.
class owner final : public heap_owner {
 public:
  owner(int device, settings chosen)
      : chosen_(std::move(chosen)),
        driver_(open_driver(device)),
        plan_(plan_heap(chosen_, *driver_)),
        memory_(*driver_, plan_),
        link_(*driver_, map_first_pages(), plan_.limit, on_failure()),
        handle_(handle_with(0)),
        maintenance_(*driver_, handle_, link_.maintenance_result()),
        cache_(maintenance_),
        service_(driver_->device(), link_),
        watchdog_(service_, link_),
        trimmer_(*driver_, plan_, memory_.base(), link_, maintenance_, cache_),
        report_(chosen_, driver_->device()) {
    if (chosen_.check || !chosen_.profile_file.empty()) track_sites();
    if (!chosen_.profile_file.empty()) profile_from_the_start();
    live_ = std::make_unique<live_heap>(*this, report_.is_wanted() || profiler_);
    if (!driver_->maps_on_demand()) announce_fixed_region(plan_.limit.bytes);
    if (plan_.is_watched) announce_sanitizer(plan_.cost.total(plan_.start_pages));
  }

  void destroy() noexcept override {
    // The heap is the parent's, and neither its thread nor its mailbox is here.
    if (live_->is_in_a_forked_child()) return;
    // Unmapping does not wait for kernels, and those that still run may need the heap to grow.
    driver_->wait_for_device();
    read_for_final_reports();
    print_final_reports();
    if (trimmer_.stop() && link_.close()) {
      delete this;
    } else {
      std::fputs(
          "lanemalloc: the heap's service thread is stuck in a driver call, so its memory "
          "is not given back\n",
          stderr);
    }
  }

  void read_for_final_reports() noexcept override {
    trimmer_.stop();
    const std::scoped_lock lock(profile_mutex_);
    // A program may well return from main with the kernel that frees its blocks still running.
    const bool is_idle = (!report_.is_wanted() && !profiler_) || wait_for_kernels();
    link_.report(urgency::now);
    if (profiler_) profiler_->finish(is_idle);
    if (!report_.is_wanted()) return;
    report_.read(is_idle, [this] { return inspect_blocks(); }, [this] { return summarize(); });
  }

  void print_final_reports() noexcept override {
    link_.report(urgency::now);
    report_.print(link_.has_reported_misuse());
  }

  [[nodiscard]] void* handle() const noexcept override { return handle_.load(); }

  [[nodiscard]] int device() const noexcept override { return driver_->device(); }

  [[nodiscard]] statistics stats(failure_text& why) noexcept override {
    link_.report(urgency::when_quiet);
    return guard(why, [&] { return summarize().totals; });
  }

  [[nodiscard]] void* allocate(failure_text& why, std::size_t bytes) noexcept override {
    void* const block = guard(why, [&] { return maintenance_.allocate(bytes); });
    if (block == nullptr) link_.report(urgency::now);
    return block;
  }

  void free(failure_text& why, void* block) noexcept override {
    if (block != nullptr) guard(why, [&] { maintenance_.free(block); });
    link_.report(urgency::when_quiet);
  }

  [[nodiscard]] std::size_t usable_size(failure_text& why, const void* block) noexcept override {
    return guard(why, [&] { return maintenance_.measure(block); });
  }

  void report() noexcept override { link_.report(urgency::now); }
  [[nodiscard]] heap_demand demand() const noexcept override { return link_.demand(); }

  std::size_t trim(failure_text& why) noexcept override {
    return guard(why, [&] { return trimmer_.trim(trim_cause::request); });
  }

  bool make_room(bool waits_for_kernels) noexcept override {
    return device() != host_device && trimmer_.make_room(waits_for_kernels);
  }

  void reset(failure_text& why, void* stream) noexcept override {
    guard(why, [&] {
      // On the CPU, a sample would race with the reset's stores.
      std::unique_lock<std::mutex> lock;
      std::unique_lock<std::mutex> paused;
      if (device() == host_device) lock = std::unique_lock(profile_mutex_);
      if (lock && profiler_) paused = profiler_->hold_off();
      maintenance_.reset(stream);
    });
  }

  void follow_reset(failure_text& why, void* stream) noexcept override {
    guard(why, [&] { maintenance_.follow_reset(stream); });
  }

  std::size_t pack(failure_text& why, const ragged_rows& rows,
                   const std::function<bool(std::size_t, void*&)>& allocate,
                   void* stream) noexcept override {
    return guard(why, [&] { return pack_rows(*driver_, handle(), rows, allocate, stream); });
  }

  void set_limit(failure_text& why, std::size_t bytes) noexcept override {
    guard(why, [&] {
      if (!driver_->maps_on_demand()) {
        throw error("lanemalloc: the heap is a fixed region, so its limit cannot be changed");
      }
      link_.set_limit(plan_.valid_limit(bytes));
      const heap_condition now = link_.condition();
      if (now.mapped_bytes > now.limit_bytes) trimmer_.trim(trim_cause::request);
    });
  }

  [[nodiscard]] std::vector<live_block> blocks(failure_text& why) noexcept override {
    return guard(why, [&] {
      if (chosen_.check) return inspect_blocks().blocks;
      std::vector<live_block> found;
      read(*driver_).for_each_block([&](live_block block) { found.push_back(block); });
      return found;
    });
  }

  [[nodiscard]] std::vector<std::string> verify(failure_text& why) noexcept override {
    driver_->wait_for_device();
    link_.report(urgency::now);
    return guard(why, [&] {
      const auto lock = maintenance_.hold_off();
      const heap_reader heap = read(*driver_);
      std::vector<std::string> faults = heap.faults();
      if (!chosen_.check || !faults.empty()) return faults;
      for (const heap_error& problem : inspect(*driver_, heap).damage) {
        faults.push_back(describe(problem, nullptr, device()));
      }
      return faults;
    });
  }

  std::string start_profile(failure_text& why, const char* path) noexcept override {
    return guard(why, [&] {
      const std::scoped_lock lock(profile_mutex_);
      if (profiler_) throw error("lanemalloc: the heap is being profiled, in " + profiler_->path());
      driver_->wait_for_device();
      if (!sites_) track_sites();
      try {
        return start_profiler(path);
      } catch (const error&) {
        stop_tracking_unless_checked();
        throw;
      }
    });
  }

  void stop_profile(failure_text& why) noexcept override {
    guard(why, [&] {
      const std::scoped_lock lock(profile_mutex_);
      if (!profiler_) return;
      driver_->wait_for_device();
      profiler_->finish(true);
      profiler_.reset();
      stop_tracking_unless_checked();
    });
  }

  [[nodiscard]] block_cache& cache() { return cache_; }

 private:
  [[nodiscard]] void* handle_with(u32 flags) const {
    return reinterpret_cast<void*>(memory_.base() + flags +
                                   (chosen_.check ? heap_handle::checked : 0));
  }

  void write_site_table(device_address address) {
    driver_->copy_to_device(memory_.base() - sizeof(control) + offsetof(control, sites), &address,
                            sizeof address);
  }

  void track_sites() {
    auto made = std::make_unique<site_memory>(device(), link_.described_pages(), plan_.range_pages,
                                              chosen_);
    link_.keep_covered(made.get());
    sites_ = std::move(made);
    write_site_table(sites_->table());
    handle_ = handle_with(heap_handle::tracked);
  }

  void stop_tracking_unless_checked() {
    if (chosen_.check) return;
    handle_ = handle_with(0);
    write_site_table(0);
    driver_->wait_for_device();
    link_.keep_covered(nullptr);
    sites_.reset();
  }

  std::string start_profiler(const std::string& path) {
    return profiler_.emplace(path, *sites_, link_, [this](driver& by) { return read(by); }).path();
  }

  // A file that cannot be written is no reason to leave the program without a heap.
  void profile_from_the_start() {
    try {
      print_lines("the profile of " + device_name(device()) + " goes to " +
                  start_profiler(chosen_.profile_file));
    } catch (const error& failure) {
      print_lines(without_prefix(failure.what()));
      stop_tracking_unless_checked();
    }
  }

  // Whether the context's kernels ended in time. CUDA has no bounded wait that covers every stream,
  // so a background task makes the unbounded one.
  bool wait_for_kernels() noexcept {
    return kernel_wait_.start([this] { driver_->wait_for_device(); }) &&
           kernel_wait_.wait(kernel_patience);
  }

  [[nodiscard]] failure_policy on_failure() const {
    if (chosen_.traps_on_oom) return failure_policy::trap;
    return device() == host_device ? failure_policy::report_first : failure_policy::return_null;
  }

  heap_memory& map_first_pages() {
    const map_status status = memory_.grow(plan_.least_pages, plan_.start_pages, false);
    if (status.ok()) return memory_;
    throw error("lanemalloc: cannot map the heap's first " +
                format_size(plan_.cost.total(plan_.least_pages)) + ": " + status.call +
                " failed with " + status.error);
  }

  [[nodiscard]] heap_reader read(driver& by) const {
    return {by, memory_.base(), memory_.quarantine_region(), link_.described_pages()};
  }

  [[nodiscard]] inspection inspect_blocks() {
    const auto lock = maintenance_.hold_off();
    return inspect(*driver_, read(*driver_));
  }

  [[nodiscard]] summary summarize() const {
    const heap_reader heap = read(*driver_);
    const occupancy contents = measure_occupancy(heap);
    const heap_condition now = link_.condition();
    return {.device = device(),
            .totals = {.live_bytes = contents.all.live_bytes,
                       .live_blocks = contents.all.live_blocks,
                       .peak_bytes = u64{heap.header().peak_pages} * page_bytes,
                       .mapped_bytes = now.mapped_bytes,
                       .limit_bytes = now.limit_bytes,
                       .growths = link_.growths(),
                       .failed_requests =
                           heap.header().failed_requests + heap.header().invalid_requests,
                       .invalid_frees = heap.header().invalid_frees,
                       .damaged_blocks = heap.header().damaged_blocks},
            .contents = contents};
  }

  settings chosen_;
  std::unique_ptr<driver> driver_;
  background_task kernel_wait_;
  heap_plan plan_;
  std::unique_ptr<site_memory> sites_;
  heap_memory memory_;
  heap_link link_;
  std::atomic<void*> handle_;
  maintenance_runner maintenance_;
  block_cache cache_;
  service_registration service_;
  service_watchdog watchdog_;
  trimmer trimmer_;
  final_report report_;
  std::mutex profile_mutex_;  // guards `sites_` and this
  std::optional<profiler> profiler_;
  std::unique_ptr<live_heap> live_;
};

}  // namespace

heap_owner* make_owner(int device, const settings& chosen) {
  // This is also the first range, so that a profiler is loaded here and not on the service thread.
  const trace_range traced("lanemalloc: make a heap");
  settings own = chosen;
  // The program may change its directory before the file is written.
  std::error_code ignored;
  if (const auto path = std::filesystem::absolute(own.stats_file, ignored); !path.empty()) {
    own.stats_file = path;
  }
  return new owner(device, std::move(own));
}

block_cache& cache_of(const heap& made) { return dynamic_cast<owner&>(owner_of(made)).cache(); }

}  // namespace lanemalloc::detail
