#include <atomic>
#include <cstdio>
#include <lanemalloc/heap.hpp>
#include <memory>
#include <string>
#include <utility>

#include "driver/driver.hpp"
#include "runtime/census.hpp"
#include "runtime/heap_link.hpp"
#include "runtime/heap_memory.hpp"
#include "runtime/heap_plan.hpp"
#include "runtime/option_table.hpp"
#include "runtime/service_thread.hpp"
#include "runtime/sizes.hpp"

namespace lanemalloc {
namespace detail {
namespace {

void announce_fixed_region(std::uint64_t bytes) {
  static std::atomic_flag announced;
  // Relaxed: the flag carries no data.
  if (announced.test_and_set(std::memory_order_relaxed)) return;
  std::fprintf(stderr,
               "lanemalloc: this device has no virtual memory API, so the heap is a fixed region "
               "of %s and cannot grow. LANEMALLOC_LIMIT sets its size.\n",
               format_size(bytes).c_str());
}

// Each member uses those above it, so they are also destroyed in the right order.
class owner final : public heap_owner {
 public:
  owner(int device, const settings& chosen)
      : driver_(open_driver(device)),
        plan_(plan_heap(chosen, *driver_)),
        memory_(*driver_, plan_.range_pages),
        link_(*driver_, map_first_pages(), plan_.ceiling_pages),
        service_(driver_->device(), link_) {
    if (!driver_->maps_on_demand()) announce_fixed_region(plan_.limit_bytes);
  }

  // Unmapping does not wait for kernels, and those that still run may need the heap to grow.
  ~owner() override { driver_->wait_for_device(); }

  [[nodiscard]] void* handle() const noexcept override {
    return reinterpret_cast<void*>(memory_.base());
  }

  [[nodiscard]] int device() const noexcept override { return driver_->device(); }

  [[nodiscard]] statistics stats() const override {
    const u32 pages = link_.mapped_pages();
    const std::uint64_t growths = link_.growths();
    const census found = take_census(*driver_, memory_.base(), pages);
    return {.live_bytes = found.live_bytes,
            .live_blocks = found.live_blocks,
            .peak_bytes = found.peak_bytes,
            .mapped_bytes = cost().total(pages),
            .limit_bytes = plan_.limit_bytes,
            .growths = growths,
            .failed_requests = found.failed_requests};
  }

 private:
  [[nodiscard]] footprint cost() const { return footprint(driver_->granule()); }

  heap_memory& map_first_pages() {
    const map_status status = memory_.grow(plan_.least_pages, plan_.start_pages);
    if (status.ok()) return memory_;
    throw error("lanemalloc: cannot map the heap's first " +
                format_size(cost().total(plan_.least_pages)) + ": " + status.call +
                " failed with " + status.error);
  }

  std::unique_ptr<driver> driver_;
  heap_plan plan_;
  heap_memory memory_;
  heap_link link_;
  service_registration service_;
};

}  // namespace
}  // namespace detail

options& options::device(int ordinal) {
  device_ = ordinal;
  return *this;
}

options& options::limit(std::size_t bytes) { return set("limit", std::to_string(bytes)); }

options& options::reserve(std::size_t bytes) { return set("reserve", std::to_string(bytes)); }

options& options::set(const std::string& name, const std::string& value) {
  detail::settings checked;
  detail::apply_option(name, value, checked);
  values_[name] = value;
  return *this;
}

heap::heap(const options& settings)
    : owner_(std::make_unique<detail::owner>(settings.device_,
                                             detail::read_settings(settings.values_))) {}

}  // namespace lanemalloc
