// What a heap needs of the machine that it lives on.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace lanemalloc::detail {

// An address as the device sees it. The host must not dereference it.
using device_address = std::uintptr_t;

// `amd_device(0)`. Below it are CUDA's ordinals.
constexpr int first_amd_device = 0x10000;
constexpr bool is_amd_device(int device) { return device >= first_amd_device; }
constexpr bool is_cuda_device(int device) { return device >= 0 && !is_amd_device(device); }

// What NVIDIA's GPUs map. Other devices use it too, so that a limit means the same everywhere.
constexpr std::size_t smallest_granule = std::size_t{2} << 20;

// The outcome of a call that the service thread makes, where there is nobody to throw to.
struct map_status {
  const char* call = nullptr;  // the driver function that failed, if any
  const char* error = nullptr;
  bool exhausted = false;  // it failed only because the device has no more memory

  [[nodiscard]] bool ok() const { return call == nullptr; }
};

// One piece of physical memory at one address. It can only be unmapped whole.
struct mapping {
  device_address address = 0;
  std::size_t bytes = 0;
  std::uint64_t handle = 0;  // the driver's own
};

// Zeroed host memory that the device reads and writes in place.
struct shared_memory {
  void* host = nullptr;
  device_address device = 0;
};

struct memory_totals {
  std::size_t free = 0;
  std::size_t total = 0;
};

// A kernel of the library's own, with one parameter.
struct kernel {
  std::string_view image;  // followed by a zero; empty if there was no compiler for it
  const char* name;
  void (*on_host)(const void* argument);  // the same, as one thread
  std::string_view amd_images = {};       // code objects, end to end
};

// One heap's connection to one device. It owns the heap's address range and its mailbox, and frees
// them when it is destroyed; every mapping must have been unmapped by then. Members that are not
// noexcept throw `lanemalloc::error`. Only those that say so, and the destructor, wait for kernels.
class driver {
 public:
  driver() = default;
  driver(const driver&) = delete;
  driver& operator=(const driver&) = delete;
  virtual ~driver() = default;

  // A CUDA ordinal, an `amd_device` or `host_device`.
  [[nodiscard]] virtual int device() const noexcept = 0;
  // Every reserved or mapped range starts and ends on a multiple of this: a power of two, and at
  // least `smallest_granule`.
  [[nodiscard]] virtual std::size_t granule() const noexcept = 0;
  // If false, `reserve` takes physical memory for the whole range at once, and mapping is a no-op.
  [[nodiscard]] virtual bool maps_on_demand() const noexcept = 0;
  // About how many pieces a full heap may be made of, if they are scarce.
  [[nodiscard]] virtual std::size_t most_pieces() const noexcept { return SIZE_MAX; }
  // Whether a tool is watching that a running kernel cannot use new memory under.
  [[nodiscard]] virtual bool hides_growth() const noexcept { return false; }
  // Whether a profiler is watching that runs each kernel several times, restoring memory between.
  [[nodiscard]] virtual bool replays_kernels() const noexcept { return false; }
  // Whether the device's memory is the host's.
  [[nodiscard]] virtual bool is_integrated() const noexcept { return false; }
  [[nodiscard]] virtual memory_totals totals() = 0;

  // Asks for blocks in host memory that has one address on both sides, and for `totals` to describe
  // that memory. False if the device has none. Metadata stays where the device's atomics reach it.
  [[nodiscard]] virtual bool place_blocks_on_host() { return false; }
  // Says that the reserved range holds metadata below `base`, and blocks from there up.
  virtual void divide_at(device_address /*base*/) noexcept {}

  // Each is called once.
  [[nodiscard]] virtual device_address reserve(std::size_t bytes) = 0;
  [[nodiscard]] virtual shared_memory make_mailbox(std::size_t bytes) = 0;

  // These three work on any thread, while a kernel waits for them and whatever the program's own
  // threads are doing. Mapped memory has arbitrary contents, and is unusable until `allow_access`,
  // which may cover several adjacent mappings, and opens them to the device and its peers.
  [[nodiscard]] virtual map_status map(mapping& piece) noexcept = 0;
  [[nodiscard]] virtual map_status allow_access(device_address address,
                                                std::size_t bytes) noexcept = 0;
  // False if the piece is still mapped.
  virtual bool unmap(const mapping& piece) noexcept = 0;
  // Whether `map` would find the memory, none of which is kept. It works wherever those do.
  [[nodiscard]] virtual map_status probe(mapping piece) noexcept = 0;

  // Complete when they return. Addresses and sizes are multiples of 8.
  virtual void copy_to_device(device_address to, const void* from, std::size_t bytes) = 0;
  virtual void copy_from_device(void* to, device_address from, std::size_t bytes) = 0;

  // One thread at a time calls these four, always with the same kernel. The first of them to
  // succeed loads it, which waits for running kernels unless another heap has done so.
  virtual void prepare(const kernel& code) noexcept = 0;
  // Queues one wave, which runs as soon as the device has room, and after every grid that was
  // queued. `wait_for_wave` must follow before the next.
  virtual void queue_wave(const kernel& code, void* argument) = 0;
  // Queues a grid in one of the program's streams, after any wave, or else waits for the stream
  // and then the grid.
  virtual void queue_grid(const kernel& code, void* argument, void* stream) = 0;
  // Puts a stream's later work after the latest grid that was queued, unless it is being captured.
  virtual void follow_grid(void* /*stream*/) {}
  // Whether `queue_grid` would add to a graph.
  [[nodiscard]] virtual bool is_capturing(void* /*stream*/) { return false; }

  // Any threads may call these two at once. The first is as `queue_grid`, but is not ordered with
  // waves, and takes any kernel of one image: the first call loads that. A device may round the
  // threads to whole waves, or run some other number of them.
  virtual void queue_threads(const kernel& code, void* argument, std::size_t /*threads*/,
                             void* stream) {
    queue_grid(code, argument, stream);
  }
  // Follows `queue_threads`: waits for the stream, and copies bytes that its work has written.
  virtual void read_in_stream(void* to, device_address from, std::size_t bytes, void* stream) = 0;

  // Other threads may queue grids meanwhile. A driver whose `queue_wave` waits has nothing to do.
  virtual void wait_for_wave() {}
  // Returns once no work that was started earlier can touch the heap.
  virtual void wait_for_device() noexcept = 0;
  // Gives the default stream, and the streams that it waits for, this long to finish their work.
  virtual void wait_for_default_stream(std::chrono::seconds /*patience*/) {}
};

// `device` is a CUDA ordinal, an `amd_device`, `default_device` or `host_device`.
std::unique_ptr<driver> open_driver(int device);

bool is_under_compute_sanitizer();

// The machine's physical memory.
memory_totals host_totals();

std::unique_ptr<driver> open_host_driver();
// Null if `device` is `default_device` and the process can use no GPU.
std::unique_ptr<driver> open_cuda_driver(int device);
std::unique_ptr<driver> open_hsa_driver(int device);

}  // namespace lanemalloc::detail
