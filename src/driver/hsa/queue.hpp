// Launches kernels on an AMD GPU.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <mutex>

#include "driver/hsa/gpu.hpp"
#include "driver/hsa/module.hpp"
#include "driver/hsa/progress.hpp"
#include "driver/launcher.hpp"

namespace lanemalloc::detail::hsa {

struct launch_memory {
  std::size_t shared_bytes = 0;    // for each block, beyond the kernel's static share
  std::size_t stack_bytes = 8192;  // for each thread, if the compiler could not bound the stack
};

// Runs kernels one after another, like a stream. Any thread may call its members, which throw
// `lanemalloc::error`. After a fault it runs nothing more.
class queue {
 public:
  explicit queue(gpu device);
  queue(const queue&) = delete;
  queue& operator=(const queue&) = delete;
  // Waits for its kernels.
  ~queue();

  // Its waves are to get the next room that other queues' kernels leave.
  void raise_priority();
  // `arguments` points to a value for each of the kernel's own parameters. It waits only if many
  // launches are outstanding.
  void launch(const loaded_kernel& kernel, const grid_shape& grid, void* const* arguments,
              launch_memory memory = {});
  // Queues the fences of a launch, and no kernel.
  void fence();
  [[nodiscard]] launch_state poll() const;
  void wait() const;

 private:
  struct destroy_ring {
    void operator()(ring* doomed) const noexcept { runtime().queue_destroy(doomed); }
  };
  struct argument_buffer {
    pool_memory memory;
    std::size_t bytes = 0;
  };

  static constexpr std::size_t most_outstanding = 16;

  void wait_for_room() const;
  void* next_arguments(std::size_t bytes);
  void publish(std::uint32_t header, dispatch_packet packet);
  [[noreturn]] void fail_with_fault() const;

  gpu device_;
  std::mutex mutex_;  // makes it a single producer
  // A launch's arguments must stay as they are until it has ended.
  std::array<argument_buffer, most_outstanding> arguments_;
  std::shared_ptr<progress> progress_;
  std::unique_ptr<ring, destroy_ring> ring_;
};

// A copy, and then an acquire at system scope, with which HIP's launches need not start.
void copy_for_any_queue(const gpu& device, device_address to, const void* from, std::size_t bytes);

// Waits for what every `queue` on that device holds now. HSA cannot wait for other libraries'
// queues.
void wait_for_queues(int device) noexcept;

}  // namespace lanemalloc::detail::hsa
