// NVIDIA GPUs. Address ranges and mappings belong to the device, not to a context: the calls on
// them need none to be current, and they outlive cudaDeviceReset. Everything else here belongs to
// the bound context and must not be touched once that is gone.
#include "driver/driver.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <lanemalloc/heap.hpp>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "common/user_input.hpp"
#include "driver/cuda/api.hpp"
#include "driver/cuda/binding.hpp"
#include "driver/cuda/context.hpp"
#include "driver/cuda/kernel.hpp"
#include "driver/host/pages.hpp"

namespace lanemalloc::detail {
namespace {

using context_scope = cuda::binding::scope;

class cuda_driver final : public driver {
 public:
  cuda_driver(const cuda::api& cu, int device) : cu_(cu), device_(device), context_(cu, device) {
    const context_scope inside(context_);
    inside.require();
    virtual_memory_ = has(cuda::attribute_virtual_memory, device);
    is_integrated_ = has(cuda::attribute_integrated, device);
    properties_.where.id = device;
    if (virtual_memory_) {
      cuda::check(cu_.get_granularity(&granule_, &properties_, cuda::granularity_minimum),
                  "cuMemGetAllocationGranularity");
      granule_ = std::max(granule_, smallest_granule);
      find_peers();
    }
    // Last, because the destructor does not run if this constructor throws.
    cuda::check(cu_.stream_create(&stream_, cuda::stream_non_blocking), "cuStreamCreate");
  }

  // Errors are ignored: after a kernel's fault, or at exit, there is nothing left to give back.
  ~cuda_driver() override {
    if (virtual_memory_ && range_ != 0) cu_.address_free(range_, range_bytes_);
    const context_scope inside(context_);
    if (!inside.entered()) return;
    if (!virtual_memory_ && range_ != 0) cu_.memory_free(range_);
    if (registered_ != nullptr) cu_.host_unregister(registered_);
    kernel_.dispose();
    grids_.dispose();
    cu_.stream_destroy(stream_);
  }

  // compute-sanitizer lists the device's memory at each launch, and faults on what is mapped later.
  [[nodiscard]] bool hides_growth() const noexcept override { return is_under_compute_sanitizer(); }

  [[nodiscard]] bool replays_kernels() const noexcept override { return is_profiled_; }
  [[nodiscard]] bool is_integrated() const noexcept override { return is_integrated_; }

  [[nodiscard]] int device() const noexcept override { return device_; }
  [[nodiscard]] std::size_t granule() const noexcept override { return granule_; }
  [[nodiscard]] bool maps_on_demand() const noexcept override { return virtual_memory_; }

  // A driver before CUDA 12.2 knows neither the attribute nor the location.
  bool place_blocks_on_host() override {
    cuda::allocation_properties wanted{.where = {.type = cuda::location_host_node}};
    int& node = wanted.where.id;
    std::size_t granule = 0;
    if (!virtual_memory_ ||
        cu_.device_get_attribute(&node, cuda::attribute_host_node, device_) != cuda::success) {
      return false;
    }
    node = std::max(node, 0);  // a machine without NUMA gives -1
    if (cu_.get_granularity(&granule, &wanted, cuda::granularity_minimum) != cuda::success) {
      return false;
    }
    granule_ = std::max(granule_, granule);
    host_properties_ = wanted;
    return true;
  }

  void divide_at(device_address base) noexcept override { base_ = base; }

  memory_totals totals() override {
    if (host_properties_) return host_totals();
    const context_scope inside(context_);
    inside.require();
    memory_totals totals;
    cuda::check(cu_.memory_get_info(&totals.free, &totals.total), "cuMemGetInfo");
    return totals;
  }

  device_address reserve(std::size_t bytes) override {
    const context_scope inside(context_);
    inside.require();
    cuda::address start = 0;
    if (virtual_memory_) {
      cuda::check(cu_.address_reserve(&start, bytes, granule_, 0, 0), "cuMemAddressReserve");
    } else {
      // cuMemAlloc promises only 256-byte alignment.
      cuda::check(cu_.memory_allocate(&start, bytes + granule_), "cuMemAlloc");
    }
    range_ = start;
    range_bytes_ = bytes;
    return (start + granule_ - 1) / granule_ * granule_;
  }

  // The pages are ours and only lent to the context. Memory from cuMemHostAlloc would vanish in a
  // reset, under the service thread that polls it.
  shared_memory make_mailbox(std::size_t bytes) override {
    const context_scope inside(context_);
    inside.require();
    void* host = mailbox_.emplace(bytes, PROT_READ | PROT_WRITE).start();
    // A forked child would otherwise share the pages copy-on-write, and the parent's next store
    // could move them away from the ones that the device sees.
    madvise(host, bytes, MADV_DONTFORK);
    cuda::check(cu_.host_register(host, bytes, cuda::register_portable | cuda::register_device_map),
                "cuMemHostRegister");
    registered_ = host;
    cuda::address device = 0;
    cuda::check(cu_.host_get_device_pointer(&device, host, 0), "cuMemHostGetDevicePointer");
    return {.host = host, .device = device};
  }

  map_status map(mapping& piece) noexcept override {
    if (!virtual_memory_) return {};
    cuda::memory_handle handle = 0;
    const cuda::result created =
        cu_.memory_create(&handle, piece.bytes, &properties_at(piece.address), 0);
    if (created != cuda::success) return status_of(created, "cuMemCreate");
    const cuda::result mapped = cu_.memory_map(piece.address, piece.bytes, 0, handle, 0);
    if (mapped != cuda::success) cu_.memory_release(handle);
    piece.handle = handle;
    return status_of(mapped, "cuMemMap");
  }

  map_status allow_access(device_address address, std::size_t bytes) noexcept override {
    if (!virtual_memory_) return {};
    const cuda::location owner = properties_at(address).where;
    const std::array<cuda::access_description, 2> sides{
        {{.where = properties_.where}, {.where = owner}}};
    const std::size_t count = owner.type == cuda::location_host_node ? 2 : 1;
    const cuda::result allowed = cu_.memory_set_access(address, bytes, sides.data(), count);
    // One by one, since a machine may allow fewer peers at once than it has.
    for (const cuda::access_description& peer : peers_) {
      if (allowed == cuda::success) cu_.memory_set_access(address, bytes, &peer, 1);
    }
    return status_of(allowed, "cuMemSetAccess");
  }

  map_status probe(mapping piece) noexcept override {
    if (!virtual_memory_) return {};
    cuda::memory_handle handle = 0;
    const cuda::result created =
        cu_.memory_create(&handle, piece.bytes, &properties_at(piece.address), 0);
    if (created == cuda::success) cu_.memory_release(handle);
    return status_of(created, "cuMemCreate");
  }

  bool unmap(const mapping& piece) noexcept override {
    if (!virtual_memory_) return true;
    if (cu_.memory_unmap(piece.address, piece.bytes) != cuda::success) return false;
    cu_.memory_release(piece.handle);
    return true;
  }

  void copy_to_device(device_address to, const void* from, std::size_t bytes) override {
    const context_scope inside(context_);
    inside.require();
    cuda::check(cu_.copy_to_device(to, from, bytes, stream_), "cuMemcpyHtoDAsync");
    cuda::check(cu_.stream_synchronize(stream_), "cuStreamSynchronize");
  }

  void copy_from_device(void* to, device_address from, std::size_t bytes) override {
    const context_scope inside(context_);
    inside.require();
    cuda::check(cu_.copy_from_device(to, from, bytes, stream_), "cuMemcpyDtoHAsync");
    cuda::check(cu_.stream_synchronize(stream_), "cuStreamSynchronize");
  }

  void prepare(const kernel& code) noexcept override {
    const context_scope inside(context_);
    try {
      if (inside.entered()) kernel_.prepare(code);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a launch tries it again
    }
  }

  void queue_wave(const kernel& code, void* argument) override {
    const context_scope inside(context_);
    inside.require();
    kernel_.queue_wave(code, argument);
  }

  void wait_for_wave() override {
    const context_scope inside(context_);
    inside.require();
    kernel_.wait_for_wave();
  }

  void queue_grid(const kernel& code, void* argument, void* stream) override {
    const context_scope inside(context_);
    inside.require();
    kernel_.queue_grid(code, argument, static_cast<cuda::stream>(stream));
  }

  void queue_threads(const kernel& code, void* argument, std::size_t threads,
                     void* stream) override {
    const context_scope inside(context_);
    inside.require();
    grids_.queue(code, argument, threads, static_cast<cuda::stream>(stream));
  }

  void read_in_stream(void* to, device_address from, std::size_t bytes, void* stream) override {
    const context_scope inside(context_);
    inside.require();
    auto* const in = static_cast<cuda::stream>(stream);
    // A copy to pageable memory would wait too, but can hold up other threads' calls meanwhile.
    cuda::check(cu_.stream_synchronize(in), "cuStreamSynchronize");
    cuda::check(cu_.copy_from_device(to, from, bytes, in), "cuMemcpyDtoHAsync");
    cuda::check(cu_.stream_synchronize(in), "cuStreamSynchronize");
  }

  void follow_grid(void* stream) override {
    const context_scope inside(context_);
    inside.require();
    kernel_.follow_grid(static_cast<cuda::stream>(stream));
  }

  bool is_capturing(void* stream) override {
    const context_scope inside(context_);
    inside.require();
    return kernel_.is_capturing(static_cast<cuda::stream>(stream));
  }

  // Using the default stream would spoil the capture of a stream that it waits for. Asking whether
  // it is being captured then fails, and spoils nothing. A capture may start at any time, so the
  // stream is used once, and an event is polled.
  void wait_for_default_stream(std::chrono::seconds patience) override {
    const context_scope inside(context_);
    inside.require();
    cuda::event reached = nullptr;
    cuda::check(cu_.event_create(&reached, cuda::event_without_timing), "cuEventCreate");
    constexpr std::chrono::milliseconds step{1};
    if (int capture = 0; cu_.stream_is_capturing(nullptr, &capture) == cuda::success &&
                         cu_.event_record(reached, nullptr) == cuda::success) {
      for (auto left = patience / step;
           left > 0 && cu_.event_query(reached) == cuda::error_not_ready; --left) {
        std::this_thread::sleep_for(step);
      }
    }
    cu_.event_destroy(reached);
  }

  void wait_for_device() noexcept override {
    const context_scope inside(context_);
    if (inside.entered()) cu_.context_synchronize();
  }

 private:
  [[nodiscard]] bool has(int attribute, int device) const {
    int value = 0;
    cuda::check(cu_.device_get_attribute(&value, attribute, device), "cuDeviceGetAttribute");
    return value != 0;
  }

  // Enabling peer access does nothing for mapped ranges, and the driver cannot be asked who has
  // enabled it. So every device that could is given access.
  void find_peers() {
    int count = 0;
    cuda::check(cu_.device_get_count(&count), "cuDeviceGetCount");
    for (int other = 0; other < count; ++other) {
      if (other == device_) continue;
      int is_peer = 0;
      cuda::check(cu_.device_can_access_peer(&is_peer, other, device_), "cuDeviceCanAccessPeer");
      if (is_peer != 0) peers_.push_back({.where = {.id = other}});
    }
  }

  [[nodiscard]] const cuda::allocation_properties& properties_at(device_address address) const {
    return host_properties_ && address >= base_ ? *host_properties_ : properties_;
  }

  [[nodiscard]] static map_status status_of(cuda::result code, const char* call) noexcept {
    if (code == cuda::success) return {};
    return {.call = call,
            .error = cuda::error_name(code),
            // A hint to grow can still be in the mailbox when exit shuts the driver down.
            .exhausted = code == cuda::error_out_of_memory || code == cuda::error_deinitialized};
  }

  const cuda::api& cu_;
  int device_;
  cuda::binding context_;
  cuda::kernel_runner kernel_{cu_};
  cuda::grid_runner grids_{cu_};
  bool virtual_memory_ = false;
  bool is_integrated_ = false;
  // Nsight Compute sets this.
  bool is_profiled_ = !environment_variable("NV_COMPUTE_PROFILER_PERFWORKS_DIR").empty();
  std::vector<cuda::access_description> peers_;
  cuda::allocation_properties properties_;
  std::optional<cuda::allocation_properties> host_properties_;  // for the blocks, from `base_` up
  device_address base_ = 0;
  std::size_t granule_ = smallest_granule;
  cuda::stream stream_ = nullptr;
  cuda::address range_ = 0;
  std::size_t range_bytes_ = 0;
  std::optional<host_pages> mailbox_;
  void* registered_ = nullptr;
};

}  // namespace

bool is_under_compute_sanitizer() {
  return !environment_variable("NV_SANITIZER_INJECTION_PORT_BASE").empty();
}

std::unique_ptr<driver> open_cuda_driver(int device) {
  if (device == default_device) {
    if (!cuda::try_to_start(0).empty()) return nullptr;
    device = current_cuda_context().value_or(device_context{}).device;
  }
  return std::make_unique<cuda_driver>(cuda::start(device), device);
}

}  // namespace lanemalloc::detail
