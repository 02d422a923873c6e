// Plain memory as a device, for heaps that CPU threads use.
#include "driver/driver.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <lanemalloc/heap.hpp>
#include <optional>

#include "driver/host/pages.hpp"

namespace lanemalloc::detail {
namespace {

void* pointer_to(device_address address) { return reinterpret_cast<void*>(address); }

class host_driver final : public driver {
 public:
  [[nodiscard]] int device() const noexcept override { return host_device; }
  [[nodiscard]] std::size_t granule() const noexcept override { return smallest_granule; }
  [[nodiscard]] bool maps_on_demand() const noexcept override { return true; }

  [[nodiscard]] bool place_blocks_on_host() override { return true; }
  memory_totals totals() override { return host_totals(); }

  device_address reserve(std::size_t bytes) override {
    void* start = range_.emplace(bytes + smallest_granule, PROT_NONE).start();
    return (reinterpret_cast<device_address>(start) + smallest_granule - 1) &
           ~(smallest_granule - 1);
  }

  shared_memory make_mailbox(std::size_t bytes) override {
    void* start = mailbox_.emplace(bytes, PROT_READ | PROT_WRITE).start();
    // A forked child has no service thread, and a zeroed mailbox tells it not to wait for one.
    madvise(start, bytes, MADV_WIPEONFORK);
    return {.host = start, .device = reinterpret_cast<device_address>(start)};
  }

  // The kernel commits private pages when they become writable.
  map_status map(mapping& piece) noexcept override {
    if (mprotect(pointer_to(piece.address), piece.bytes, PROT_READ | PROT_WRITE) == 0) return {};
    const bool exhausted = errno == ENOMEM;
    return {.call = "mprotect", .error = exhausted ? "ENOMEM" : "an error", .exhausted = exhausted};
  }

  map_status allow_access(device_address /*address*/, std::size_t /*bytes*/) noexcept override {
    return {};
  }

  bool unmap(const mapping& piece) noexcept override {
    madvise(pointer_to(piece.address), piece.bytes, MADV_DONTNEED);
    mprotect(pointer_to(piece.address), piece.bytes, PROT_NONE);
    return true;
  }

  map_status probe(mapping piece) noexcept override {
    const map_status status = map(piece);
    if (status.ok()) unmap(piece);
    return status;
  }

  void copy_to_device(device_address to, const void* from, std::size_t bytes) override {
    std::memcpy(pointer_to(to), from, bytes);
  }

  // Threads may be updating the source, so the copy is only a sample. Each load pairs with whatever
  // release last wrote the word: having seen the heap's `top`, the caller sees the groups cleared.
  void copy_from_device(void* to, device_address from, std::size_t bytes) override {
    for (std::size_t at = 0; at < bytes; at += sizeof(std::uint64_t)) {
      const std::uint64_t word =
          __atomic_load_n(static_cast<std::uint64_t*>(pointer_to(from + at)), __ATOMIC_ACQUIRE);
      std::memcpy(static_cast<std::byte*>(to) + at, &word, sizeof word);
    }
  }

  void prepare(const kernel& /*code*/) noexcept override {}
  void queue_wave(const kernel& code, void* argument) override { code.on_host(argument); }
  void queue_grid(const kernel& code, void* argument, void* /*stream*/) override {
    code.on_host(argument);
  }

  void read_in_stream(void* to, device_address from, std::size_t bytes, void* /*stream*/) override {
    std::memcpy(to, pointer_to(from), bytes);
  }

  // The threads that use the heap are the program's, and so is joining them.
  void wait_for_device() noexcept override {}

 private:
  std::optional<host_pages> range_;
  std::optional<host_pages> mailbox_;
};

}  // namespace

memory_totals host_totals() {
  const auto bytes = [](int pages) {
    return static_cast<std::size_t>(sysconf(pages) * sysconf(_SC_PAGESIZE));
  };
  return {.free = bytes(_SC_AVPHYS_PAGES), .total = bytes(_SC_PHYS_PAGES)};
}

std::unique_ptr<driver> open_host_driver() { return std::make_unique<host_driver>(); }

}  // namespace lanemalloc::detail
