#include "heap/owner.hpp"

#include <atomic>
#include <chrono>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "common/background_task.hpp"
#include "common/sizes.hpp"
#include "diagnostics/heap_reader.hpp"
#include "diagnostics/inspection.hpp"
#include "diagnostics/messages.hpp"
#include "diagnostics/occupancy.hpp"
#include "diagnostics/stats_file.hpp"
#include "diagnostics/summary.hpp"
#include "diagnostics/trace.hpp"
#include "driver/driver.hpp"
#include "heap/heap_link.hpp"
#include "heap/heap_memory.hpp"
#include "heap/heap_plan.hpp"
#include "heap/live_heaps.hpp"
#include "heap/maintenance_runner.hpp"
#include "heap/pack.hpp"
#include "heap/service_thread.hpp"
#include "heap/service_watchdog.hpp"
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

// Prints a failure instead of throwing it, since a final report has no caller to catch it.
template <class Report>
void try_to(const char* purpose, Report report) noexcept {
  try {
    report();
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\nlanemalloc: so it could not %s\n", failure.what(), purpose);
  }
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
        maintenance_(*driver_, handle(), link_.maintenance_result()),
        service_(driver_->device(), link_),
        watchdog_(service_, link_),
        trimmer_(*driver_, plan_, memory_.base(), link_, maintenance_),
        live_(*this) {
    if (!driver_->maps_on_demand()) announce_fixed_region(plan_.limit.bytes);
    if (plan_.is_watched) announce_sanitizer(plan_.cost.total(plan_.start_pages));
  }

  void destroy() noexcept override {
    // The heap is the parent's, and neither its thread nor its mailbox is here.
    if (live_.is_in_a_forked_child()) return;
    // Unmapping does not wait for kernels, and those that still run may need the heap to grow.
    driver_->wait_for_device();
    make_final_reports();
    if (trimmer_.stop() && link_.close()) {
      delete this;
    } else {
      std::fputs(
          "lanemalloc: the heap's service thread is stuck in a driver call, so its memory "
          "is not given back\n",
          stderr);
    }
  }

  void make_final_reports() noexcept override {
    trimmer_.stop();
    const bool wants_stats = chosen_.prints_stats || !chosen_.stats_file.empty();
    // Relaxed: the flag carries no data.
    const bool is_due =
        (chosen_.check || wants_stats) && !has_reported_.test_and_set(std::memory_order_relaxed);
    // A program may well return from main with the kernel that frees its blocks still running.
    const bool is_idle = !is_due || wait_for_kernels();
    link_.report(urgency::now);
    if (!is_due) return;
    if (!is_idle) {
      std::fputs(
          "lanemalloc: a kernel is still running, so the heap is not checked, and its "
          "statistics are only a sample\n",
          stderr);
    }
    if (chosen_.check && is_idle) try_to("check the heap for leaks", [&] { report_blocks(); });
    if (wants_stats) try_to("report the heap's statistics", [&] { report_stats(); });
  }

  [[nodiscard]] void* handle() const noexcept override {
    return reinterpret_cast<void*>(memory_.base() + (chosen_.check ? 1 : 0));
  }

  [[nodiscard]] int device() const noexcept override { return driver_->device(); }

  [[nodiscard]] statistics stats() override {
    link_.report(urgency::when_quiet);
    return summarize().totals;
  }

  [[nodiscard]] void* allocate(std::size_t bytes) override {
    void* const block = maintenance_.allocate(bytes);
    if (block == nullptr) link_.report(urgency::now);
    return block;
  }

  void free(void* block) override {
    if (block != nullptr) maintenance_.free(block);
    link_.report(urgency::when_quiet);
  }

  [[nodiscard]] std::size_t usable_size(const void* block) override {
    return maintenance_.measure(block);
  }

  void report() noexcept override { link_.report(urgency::now); }
  [[nodiscard]] heap_demand demand() const noexcept override { return link_.demand(); }

  std::size_t trim() override { return trimmer_.trim(trim_cause::request); }

  bool make_room(bool waits_for_kernels) noexcept override {
    return device() != host_device && trimmer_.make_room(waits_for_kernels);
  }

  void reset(void* stream) override { maintenance_.reset(stream); }
  void follow_reset(void* stream) override { maintenance_.follow_reset(stream); }

  std::size_t pack(const ragged_rows& rows, const value_allocator& allocate,
                   void* stream) override {
    return pack_rows(*driver_, handle(), rows, allocate, stream);
  }

  void set_limit(std::size_t bytes) override {
    if (!driver_->maps_on_demand()) {
      throw error("lanemalloc: the heap is a fixed region, so its limit cannot be changed");
    }
    link_.set_limit(plan_.valid_limit(bytes));
    if (const heap_condition now = link_.condition(); now.mapped_bytes > now.limit_bytes) trim();
  }

  [[nodiscard]] std::vector<live_block> blocks() override {
    if (chosen_.check) return inspect_blocks().blocks;
    std::vector<live_block> found;
    read().for_each_block([&](live_block block) { found.push_back(block); });
    return found;
  }

  [[nodiscard]] std::vector<std::string> verify() override {
    driver_->wait_for_device();
    link_.report(urgency::now);
    const auto lock = maintenance_.hold_off();
    const heap_reader heap = read();
    std::vector<std::string> faults = heap.faults();
    if (!chosen_.check || !faults.empty()) return faults;
    for (const heap_error& problem : inspect(*driver_, heap).damage) {
      faults.push_back(describe(problem, nullptr, device()));
    }
    return faults;
  }

 private:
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

  [[nodiscard]] heap_reader read() const {
    return {*driver_, memory_.base(), memory_.quarantine_region(), link_.described_pages()};
  }

  [[nodiscard]] inspection inspect_blocks() {
    const auto lock = maintenance_.hold_off();
    return inspect(*driver_, read());
  }

  [[nodiscard]] summary summarize() const {
    const heap_reader heap = read();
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

  void report_blocks() {
    const inspection found = inspect_blocks();
    for (const heap_error& problem : found.damage)
      print_lines(describe(problem, nullptr, device()));
    print_lines(describe_leaks(found.blocks, device()));
  }

  void report_stats() const {
    if (chosen_.prints_stats) {
      print_lines(as_text(summarize()));
    } else {
      add_to_stats_file(as_json(summarize()), chosen_.stats_file);
    }
  }

  settings chosen_;
  std::atomic_flag has_reported_;
  std::unique_ptr<driver> driver_;
  background_task kernel_wait_;
  heap_plan plan_;
  heap_memory memory_;
  heap_link link_;
  maintenance_runner maintenance_;
  service_registration service_;
  service_watchdog watchdog_;
  trimmer trimmer_;
  live_heap live_;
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

}  // namespace lanemalloc::detail
