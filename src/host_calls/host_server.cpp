#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <lanemalloc/host_server.hpp>
#include <lanemalloc/platform/host.hpp>
#include <limits>
#include <new>
#include <optional>
#include <thread>
#include <vector>

#include "common/address_space.hpp"
#include "driver/driver.hpp"
#include "heap/service_thread.hpp"
#include "host_calls/builtin_calls.hpp"
#include "host_calls/call_dispatcher.hpp"
#include "host_calls/device_arena.hpp"

namespace lanemalloc {
namespace detail {
namespace {

using namespace std::chrono_literals;

constexpr u32 most_ports = 4096;
// Without virtual memory the whole range is taken at once.
constexpr std::size_t fixed_arena_bytes = std::size_t{64} << 20;
// After a call, the server polls this long before it lets the service thread yield.
constexpr auto burst_time = 200us;

u32 ticks_in(std::chrono::milliseconds patience) {
  return static_cast<u32>(std::min<u64>((patience / tick) + 1, std::numeric_limits<u32>::max()));
}

// Keeps the time by which callers measure their patience.
class server_clock final : service_client {
 public:
  explicit server_clock(void* mailbox) : box_(static_cast<rpc::call_mailbox*>(mailbox)) {
    serve();
    ticks_.emplace(every_tick, static_cast<service_client&>(*this));
  }

 private:
  bool serve() noexcept override {
    now_ = std::max(now_ + 1, 1U);
    // Relaxed: it carries no data.
    host_platform::store(&box_->clock, now_, order::relaxed, scope::system);
    return false;
  }

  rpc::call_mailbox* box_;
  u32 now_ = 0;
  std::optional<service_registration> ticks_;
};

// Has a thread of its own, and so never delays a heap's growth. Each member uses those above it.
class server final : public server_owner, private service_client {
 public:
  server(int device, u32 port_count, std::chrono::milliseconds patience)
      : driver_(open_driver(device)),
        mailbox_(driver_->make_mailbox(call_dispatcher::mailbox_bytes(port_count))),
        memory_(*driver_, driver_->maps_on_demand() ? affordable_addresses(driver_->totals().total)
                                                    : fixed_arena_bytes),
        state_(make_state(port_count, patience)),
        calls_(mailbox_.host, port_count),
        clock_(mailbox_.host) {
    add_builtin_calls(calls_, memory_, ending_);
    service_.emplace(static_cast<service_client&>(*this));
  }

  // Serves once more, to report a caller that gave up, which sends no request.
  ~server() override {
    driver_->wait_for_device();
    calls_.wait_until_served();
    service_.reset();
    serve_once();
  }

  // A forked child has neither the thread nor the mailbox, so it leaves its copy alone.
  static void operator delete(server* doomed, std::destroying_delete_t /*tag*/) {
    if (doomed->process_ != getpid()) return;
    doomed->~server();
    ::operator delete(doomed);
  }
  // For when the constructor throws.
  static void operator delete(void* memory) { ::operator delete(memory); }

  [[nodiscard]] void* handle() const noexcept override { return reinterpret_cast<void*>(state_); }
  [[nodiscard]] int device() const noexcept override { return driver_->device(); }

  void set_handler(unsigned opcode, request_handler handler) override {
    calls_.set_handler(opcode, std::move(handler));
  }

  void drain() override {
    // Relaxed: it can equal this thread's id only if this thread stored it.
    if (serving_thread_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
      throw error("lanemalloc: a handler cannot drain its own server");
    }
    calls_.wait_until_served();
  }

 private:
  device_address make_state(u32 port_count, std::chrono::milliseconds patience) {
    const rpc::call_state state{.box = reinterpret_cast<rpc::call_mailbox*>(mailbox_.device),
                                .port_count = port_count,
                                .patience_ticks = ticks_in(patience),
                                .silent_at = 0,
                                .tickets_drawn = 0};
    std::vector<std::byte> image(sizeof state + (port_count * sizeof(rpc::port_lock)));
    std::memcpy(image.data(), &state, sizeof state);
    const device_address address = memory_.require(image.size());
    driver_->copy_to_device(address, image.data(), image.size());
    return address;
  }

  bool serve() noexcept override {
    serving_thread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    if (!serve_once()) return false;
    const auto end = std::chrono::steady_clock::now() + burst_time;
    while (std::chrono::steady_clock::now() < end) serve_once();
    return true;
  }

  bool serve_once() noexcept {
    const bool worked = calls_.serve();
    if (ending_) end_process(*ending_);
    return worked;
  }

  pid_t process_ = getpid();
  std::unique_ptr<driver> driver_;
  shared_memory mailbox_;
  device_arena memory_;
  device_address state_;
  std::optional<ending> ending_;
  call_dispatcher calls_;
  server_clock clock_;
  std::atomic<std::thread::id> serving_thread_;
  std::optional<service_registration> service_;
};

}  // namespace
}  // namespace detail

host_server::host_server(const server_options& settings) {
  if (settings.ports_ == 0 || settings.ports_ > detail::most_ports) {
    throw error("lanemalloc: a server has 1 to " + std::to_string(detail::most_ports) +
                " ports, not " + std::to_string(settings.ports_));
  }
  if (settings.patience_.count() <= 0) {
    throw error("lanemalloc: a server's patience must be above zero");
  }
  owner_ = std::make_unique<detail::server>(settings.device_, settings.ports_, settings.patience_);
}

}  // namespace lanemalloc
