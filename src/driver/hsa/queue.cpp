#include "driver/hsa/queue.hpp"

#include <sched.h>

#include <algorithm>
#include <cstring>
#include <lanemalloc/base/bits.hpp>
#include <limits>
#include <map>
#include <string>

#include "common/immortal.hpp"

namespace lanemalloc::detail::hsa {
namespace {

// The fewest that the runtime takes.
constexpr std::uint32_t ring_packets = 64;
constexpr std::size_t least_argument_bytes = 4096;
// What the hardware's register for a wave's scratch memory can hold.
constexpr std::size_t most_wave_stack_bytes = 8'387'584;
constexpr std::size_t stack_alignment = 16;

struct queue_registry {
  std::mutex mutex;  // never held across a wait
  std::uint64_t last_serial = 0;
  std::map<std::uint64_t, std::pair<int, std::shared_ptr<const progress>>> by_serial;
};

// Never destroyed: heaps are destroyed in exit handlers too.
queue_registry& queues() { return immortal<queue_registry>(); }

// Throws for what the hardware would refuse, since it would stop the queue for good.
dispatch_packet packet_for(const gpu& device, const loaded_kernel& kernel, const grid_shape& grid,
                           launch_memory memory) {
  const kernel_description& code = *kernel.description;
  const auto require = [&](std::uint64_t asked, std::uint64_t most, const char* unit) {
    if (asked <= most) return;
    fail(code.name + " can have at most " + std::to_string(most) + " " + unit + ", not " +
         std::to_string(asked));
  };
  const auto room = [](std::size_t most, std::size_t used) { return most - std::min(most, used); };

  dispatch_packet packet;
  std::uint64_t block_threads = 1;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::uint64_t threads = std::uint64_t{grid.blocks[axis]} * grid.threads[axis];
    if (threads == 0) fail("the grid of " + code.name + " is empty");
    require(threads, std::numeric_limits<std::uint32_t>::max(), "threads along an axis");
    block_threads *= grid.threads[axis];
    require(block_threads, std::min(code.most_threads, most_block_threads), "threads in a block");
    packet.group_threads[axis] = static_cast<std::uint16_t>(grid.threads[axis]);
    packet.grid_threads[axis] = static_cast<std::uint32_t>(threads);
  }
  require(memory.shared_bytes, room(device.most_group_bytes, code.group_bytes),
          "bytes of dynamic shared memory");
  packet.group_bytes = static_cast<std::uint32_t>(code.group_bytes + memory.shared_bytes);

  packet.private_bytes = code.private_bytes;
  if (code.has_dynamic_stack) {
    const std::size_t fixed = round_up(code.private_bytes, stack_alignment);
    require(memory.stack_bytes, room(most_wave_stack_bytes / code.wave_lanes, fixed),
            "bytes of stack for each thread");
    packet.private_bytes =
        static_cast<std::uint32_t>(fixed + round_up(memory.stack_bytes, stack_alignment));
  }
  packet.kernel_object = kernel.object;
  return packet;
}

// The rest are zero. That is right for offsets and remainders, since blocks are whole, and says
// that HIP's host calls, printf and heap are absent.
std::uint64_t hidden_value(std::string_view kind, const grid_shape& grid, launch_memory memory,
                           const ring* on) {
  const std::size_t axis = std::string_view("xyz").find(kind.back());
  if (axis < 3 && kind.starts_with("hidden_block_count_")) return grid.blocks[axis];
  if (axis < 3 && kind.starts_with("hidden_group_size_")) return grid.threads[axis];
  if (kind == "hidden_grid_dims") return 3;
  if (kind == "hidden_dynamic_lds_size") return memory.shared_bytes;
  return kind == "hidden_queue_ptr" ? reinterpret_cast<std::uint64_t>(on) : 0;
}

}  // namespace

queue::queue(gpu device)
    : device_(std::move(device)), progress_(std::make_shared<progress>(most_outstanding)) {
  const auto on_error = [](status reason, ring* /*source*/, void* work) {
    static_cast<progress*>(work)->stop(reason);
  };
  ring* made = nullptr;
  check(runtime().queue_create(device_.self, ring_packets, queue_single_producer, on_error,
                               progress_.get(), no_size_hint, no_size_hint, &made),
        "hsa_queue_create");
  ring_.reset(made);
  const std::scoped_lock lock(queues().mutex);
  queues().by_serial[++queues().last_serial] = {device_.device, progress_};
}

queue::~queue() {
  progress_->wait_for(progress_->started());
  const std::scoped_lock lock(queues().mutex);
  std::erase_if(queues().by_serial,
                [&](const auto& entry) { return entry.second.second == progress_; });
}

void queue::raise_priority() {
  check(runtime().queue_set_priority(ring_.get(), priority_high), "hsa_amd_queue_set_priority");
}

void queue::launch(const loaded_kernel& kernel, const grid_shape& grid, void* const* arguments,
                   launch_memory memory) {
  dispatch_packet packet = packet_for(device_, kernel, grid, memory);
  const std::scoped_lock lock(mutex_);
  wait_for_room();
  packet.arguments = next_arguments(kernel.description->argument_bytes);
  std::memset(packet.arguments, 0, kernel.description->argument_bytes);
  for (const kernel_parameter& parameter : kernel.description->parameters) {
    void* const place = static_cast<char*>(packet.arguments) + parameter.offset;
    if (parameter.is_hidden()) {
      const std::uint64_t value = hidden_value(parameter.kind, grid, memory, ring_.get());
      std::memcpy(place, &value, std::min<std::size_t>(parameter.bytes, sizeof value));
    } else {
      std::memcpy(place, *arguments++, parameter.bytes);
    }
  }
  publish(ordered_dispatch, packet);
}

void queue::fence() {
  const std::scoped_lock lock(mutex_);
  wait_for_room();
  publish(ordered_barrier, {});
}

void queue::wait_for_room() const {
  for (;; sched_yield()) {
    if (!progress_->wait_for_room()) fail_with_fault();
    if (progress_->started() - runtime().load_read_index(ring_.get()) < ring_->size) return;
  }
}

void* queue::next_arguments(std::size_t bytes) {
  argument_buffer& buffer = arguments_[progress_->started() % most_outstanding];
  bytes = std::max(bytes, least_argument_bytes);
  if (buffer.bytes < bytes) buffer = {.memory = device_.allocate_arguments(bytes), .bytes = bytes};
  return buffer.memory.get();
}

// The GPU may start on a packet as soon as its header is valid, doorbell or not. So the header is
// written last, by a release that pairs with the packet processor's acquire.
void queue::publish(std::uint32_t header, dispatch_packet packet) {
  const std::uint64_t index = progress_->started();
  auto* const slot = static_cast<dispatch_packet*>(ring_->packets) + (index % ring_->size);
  packet.completion = progress_->add();
  runtime().store_write_index(ring_.get(), index + 1);
  std::memcpy(reinterpret_cast<char*>(slot) + sizeof header,
              reinterpret_cast<const char*>(&packet) + sizeof header,
              sizeof packet - sizeof header);
  std::atomic_ref(slot->header_and_setup).store(header, std::memory_order_release);
  runtime().signal_store(ring_->doorbell, static_cast<std::int64_t>(index));
}

launch_state queue::poll() const {
  if (progress_->is_stopped()) return {.is_running = false, .fault = progress_->fault()};
  return {.is_running = !progress_->has_reached(progress_->started()), .fault = {}};
}

void queue::wait() const {
  if (!progress_->wait_for(progress_->started())) fail_with_fault();
}

void queue::fail_with_fault() const { fail("a kernel faulted: " + progress_->fault()); }

void copy_for_any_queue(const gpu& device, device_address to, const void* from, std::size_t bytes) {
  device.copy_to_device(to, from, bytes);
  queue passing(device);
  passing.fence();
  passing.wait();
}

void wait_for_queues(int device) noexcept {
  queue_registry& all = queues();
  std::unique_lock lock(all.mutex);
  const std::uint64_t newest = all.last_serial;
  for (auto next = all.by_serial.begin(); next != all.by_serial.end() && next->first <= newest;) {
    const std::uint64_t serial = next->first;
    const auto [its_device, work] = next->second;
    lock.unlock();
    if (its_device == device) work->wait_for(work->started());
    lock.lock();
    next = all.by_serial.upper_bound(serial);
  }
}

}  // namespace lanemalloc::detail::hsa
