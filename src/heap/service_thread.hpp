// The host threads that poll: one for each device, which answers its requests, and one that keeps
// time for them all. Each lasts for as long as it has clients.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

namespace lanemalloc::detail {

class service_client {
 public:
  virtual ~service_client() = default;

  // Answers whatever requests are waiting, and says whether there were any. Runs only on the
  // service thread, and must not make a call that could wait for a kernel.
  virtual bool serve() noexcept = 0;
};

class service_thread;

// In place of a device: the client is served once in each `tick`, and must not block. Missed ticks
// are dropped, so ticks count only the time for which the process has been running.
constexpr int every_tick = -100;
constexpr std::chrono::milliseconds tick{20};

// Tells the watchdog that a long `serve` is not stuck. Does nothing on any other thread.
void note_service_progress() noexcept;

// Has `client` served for as long as it lives. Its destructor waits for a `serve` of this client
// that is under way, and joins the thread if no other client is left.
class service_registration {
 public:
  service_registration(int device, service_client& client);
  // On a thread of the client's own, so that it may be slow.
  explicit service_registration(service_client& client);
  service_registration(const service_registration&) = delete;
  service_registration& operator=(const service_registration&) = delete;
  ~service_registration();

  // A count that stops rising only while the thread is held up in one step of a client's `serve`.
  [[nodiscard]] std::uint64_t progress() const;

 private:
  std::shared_ptr<service_thread> thread_;
  service_client* client_;
};

}  // namespace lanemalloc::detail
