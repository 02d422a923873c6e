// AMD GPUs. The heap is coarse-grained memory of the device's, and the mailbox fine-grained memory
// of the host's.
#include "driver/driver.hpp"

#include <unistd.h>

#include <chrono>
#include <cstring>
#include <lanemalloc/base/bits.hpp>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>

#include "driver/hsa/gpu.hpp"
#include "driver/hsa/heaps.hpp"
#include "driver/hsa/hip.hpp"
#include "driver/hsa/module.hpp"
#include "driver/hsa/queue.hpp"

namespace lanemalloc::detail {
namespace {

// One wave of either width.
constexpr grid_shape one_wave{.blocks = {1, 1, 1}, .threads = {32, 1, 1}};
// Enough to keep the memory of any card busy.
constexpr grid_shape full_grid{.blocks = {512, 1, 1}, .threads = {256, 1, 1}};
// On gfx12, kernels are reported to lose their stores to a mapping for 2 ms after it is made.
constexpr std::chrono::milliseconds settling_time{4};

class hsa_driver final : public driver {
 public:
  explicit hsa_driver(int device) : gpu_(hsa::open_gpu(device)) {}

  ~hsa_driver() override {
    hsa::unlist_heap(start_);
    if (range_ != nullptr) hsa_.address_free(range_, range_bytes_);
  }

  [[nodiscard]] int device() const noexcept override { return gpu_.device; }
  [[nodiscard]] std::size_t granule() const noexcept override { return gpu_.granule; }
  [[nodiscard]] bool maps_on_demand() const noexcept override { return gpu_.has_virtual_memory; }
  [[nodiscard]] bool is_integrated() const noexcept override { return gpu_.is_integrated; }
  memory_totals totals() override { return {.free = gpu_.free_bytes(), .total = gpu_.total_bytes}; }

  // ROCm 7.14 holds a file descriptor for each piece. The program needs some too.
  [[nodiscard]] std::size_t most_pieces() const noexcept override {
    return static_cast<std::size_t>(getdtablesize()) / 2;
  }

  // Either way the runtime promises only a page's alignment.
  device_address reserve(std::size_t bytes) override {
    range_bytes_ = bytes + granule();
    void* start = nullptr;
    if (maps_on_demand()) {
      hsa::check(hsa_.address_reserve(&start, range_bytes_, 0, 0), "hsa_amd_vmem_address_reserve");
      range_ = start;
    } else {
      fixed_region_ = gpu_.allocate_on_device(range_bytes_);
      start = fixed_region_.get();
    }
    start_ = round_up(reinterpret_cast<device_address>(start), granule());
    hsa::list_heap({.device = device(), .start = start_, .bytes = bytes});
    return start_;
  }

  shared_memory make_mailbox(std::size_t bytes) override {
    mailbox_ = gpu_.allocate_shared(bytes);
    std::memset(mailbox_.get(), 0, bytes);
    return {.host = mailbox_.get(), .device = reinterpret_cast<device_address>(mailbox_.get())};
  }

  // Access is set here, because the runtime documents that only for exactly one mapping.
  map_status map(mapping& piece) noexcept override {
    if (!maps_on_demand()) return {};
    hsa::memory_handle memory;
    if (const map_status created = create(piece.bytes, memory); !created.ok()) return created;
    piece.handle = memory.value;
    void* const address = reinterpret_cast<void*>(piece.address);
    if (const hsa::status mapped = hsa_.memory_map(address, piece.bytes, 0, memory, 0);
        mapped != hsa::success) {
      hsa_.memory_release(memory);
      return {.call = "hsa_amd_vmem_map", .error = hsa::error_name(mapped)};
    }
    const hsa::access_description access{.user = gpu_.self};
    const hsa::status allowed = hsa_.memory_set_access(address, piece.bytes, &access, 1);
    if (allowed != hsa::success) {
      unmap(piece);
      return {.call = "hsa_amd_vmem_set_access", .error = hsa::error_name(allowed)};
    }
    // Enabling peer access does nothing for mapped ranges, so every GPU that could is given it.
    for (const hsa::agent peer : gpu_.peers) {
      const hsa::access_description from_peer{.user = peer};
      hsa_.memory_set_access(address, piece.bytes, &from_peer, 1);
    }
    return {};
  }

  map_status allow_access(device_address /*address*/, std::size_t /*bytes*/) noexcept override {
    if (maps_on_demand() && gpu_.architecture.starts_with("gfx12")) {
      std::this_thread::sleep_for(settling_time);
    }
    return {};
  }

  bool unmap(const mapping& piece) noexcept override {
    if (!maps_on_demand()) return true;
    if (hsa_.memory_unmap(reinterpret_cast<void*>(piece.address), piece.bytes) != hsa::success) {
      return false;
    }
    hsa_.memory_release({piece.handle});
    return true;
  }

  // It maps nothing: some runtimes keep unmapped memory until its addresses are freed, and the
  // growth that follows would then need twice the room.
  map_status probe(mapping piece) noexcept override {
    if (!maps_on_demand()) return {};
    hsa::memory_handle memory;
    const map_status created = create(piece.bytes, memory);
    if (created.ok()) hsa_.memory_release(memory);
    return created;
  }

  void copy_to_device(device_address to, const void* from, std::size_t bytes) override {
    hsa::copy_for_any_queue(gpu_, to, from, bytes);
  }

  void copy_from_device(void* to, device_address from, std::size_t bytes) override {
    gpu_.copy_from_device(to, from, bytes);
  }

  // Loading waits for no kernel here, and hardware queues are few, so both are left until needed.
  void prepare(const kernel& /*code*/) noexcept override {}

  void queue_wave(const kernel& code, void* argument) override { run(code, one_wave, argument); }

  // No packet can be put in HIP's stream from outside, so the host's waits keep the order.
  void queue_grid(const kernel& code, void* argument, void* stream) override {
    hsa::wait_for_hip_stream(gpu_, stream);
    if (stream == nullptr) hsa::wait_for_queues(device());
    run(code, full_grid, argument);
  }

  // `queue_grid` has waited already.
  void read_in_stream(void* to, device_address from, std::size_t bytes, void* /*stream*/) override {
    gpu_.copy_from_device(to, from, bytes);
  }

  void wait_for_device() noexcept override {
    hsa::wait_for_hip(gpu_);
    hsa::wait_for_queues(device());
  }

 private:
  map_status create(std::size_t bytes, hsa::memory_handle& memory) const noexcept {
    const hsa::status created =
        hsa_.memory_create(gpu_.device_pool, bytes, hsa::memory_pinned, 0, &memory);
    if (created == hsa::success) return {};
    // The second is for more than the pool gives at once.
    return {.call = "hsa_amd_vmem_handle_create",
            .error = hsa::error_name(created),
            .exhausted =
                created == hsa::error_out_of_resources || created == hsa::error_invalid_allocation};
  }

  void run(const kernel& code, const grid_shape& grid, void* argument) {
    const std::scoped_lock lock(run_mutex_);
    if (!module_) {
      const std::string_view elf = hsa::code_object_for(gpu_.architecture, code.amd_images);
      if (elf.empty()) {
        hsa::fail("this call runs a kernel, and the library was built with none for " +
                  gpu_.architecture + "; see LANEMALLOC_AMD_ARCHITECTURES");
      }
      module_.emplace(gpu_, elf);
    }
    if (!kernels_.contains(code.name)) kernels_.emplace(code.name, module_->find_kernel(code.name));
    if (!queue_) queue_.emplace(gpu_).raise_priority();
    queue_->launch(kernels_.at(code.name), grid, &argument);
    queue_->wait();
  }

  const hsa::api& hsa_ = hsa::runtime();
  hsa::gpu gpu_;
  void* range_ = nullptr;
  std::size_t range_bytes_ = 0;
  device_address start_ = 0;
  hsa::pool_memory fixed_region_;
  hsa::pool_memory mailbox_;
  std::mutex run_mutex_;
  std::optional<hsa::loaded_module> module_;  // has all of the library's kernels
  std::map<std::string_view, hsa::loaded_kernel> kernels_;
  std::optional<hsa::queue> queue_;
};

}  // namespace

std::unique_ptr<driver> open_hsa_driver(int device) { return std::make_unique<hsa_driver>(device); }

}  // namespace lanemalloc::detail
