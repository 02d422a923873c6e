// The fake runtime's signals and queues. Each queue has a thread for a packet processor.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <utility>

#include "driver/hsa/double/state.hpp"

namespace fake_hsa {
namespace {

using packet_t = hsa_kernel_dispatch_packet_t;
using state_lock = std::unique_lock<std::mutex>;

// The acquire pairs with the producer's release.
bool is_valid(packet_t& slot) {
  return std::atomic_ref(slot.header).load(std::memory_order_acquire) % 256 !=
         HSA_PACKET_TYPE_INVALID;
}

hsa_status_t run_packet(const packet_t& packet, std::uint64_t agent, state_lock& lock) {
  executable* code = nullptr;
  std::string name;
  const char* rule = judge_packet(packet, agent, code, name);
  if (rule == nullptr && code != nullptr && !now().kernels.contains(name))
    rule = "the test must play the kernel";
  if (rule != nullptr) {
    note_violation(std::string("packet: ") + rule);
    return HSA_STATUS_ERROR_INVALID_PACKET_FORMAT;
  }

  now().with_stale_caches.erase(agent);
  if (code == nullptr) return HSA_STATUS_SUCCESS;

  const kernel body = now().kernels[name];
  const std::string_view arguments(static_cast<char*>(packet.kernarg_address),
                                   argument_bytes(packet));
  const std::string before(arguments);
  ++code->running_kernels;
  lock.unlock();
  const hsa_status_t outcome = body(packet);
  lock.lock();
  --code->running_kernels;
  if (!before.empty() && (reach(agent, arguments.data(), before.size()) == memory::unreachable ||
                          arguments != before)) {
    note_violation("packet: arguments stay as they are until the kernel ends");
  }
  return outcome;
}

void process_packets(queue& own) {
  state_lock lock(state_mutex());
  for (;;) {
    changed().wait(lock, [&] { return own.is_stopped || own.read_index < own.announced; });
    if (own.is_stopped) return;
    packet_t& slot = own.packets[own.read_index++ % own.ring.size];
    const packet_t packet = slot;
    slot.header = HSA_PACKET_TYPE_INVALID;
    own.is_running = true;
    const hsa_status_t outcome = run_packet(packet, own.agent, lock);
    own.is_running = false;
    changed().notify_all();
    if (outcome != HSA_STATUS_SUCCESS) {
      own.is_stopped = true;
      // The runtime reports a bad access only as an event.
      if (static_cast<int>(outcome) != HSA_STATUS_ERROR_MEMORY_FAULT) own.on_error(outcome);
    } else if (now().signals.contains(packet.completion_signal.handle)) {
      // As where the bus has no atomic operations.
      if (std::exchange(now().signals[packet.completion_signal.handle].value, 0) != 1) {
        note_violation("packet: here, it has a signal to itself");
      }
    } else if (packet.completion_signal.handle != 0) {
      note_violation("packet: its signal outlives it");
    }
  }
}

void ring_doorbell(queue& own, std::uint64_t index) {
  const char* rule = nullptr;
  if (index < own.announced) {
    rule = "a single producer's doorbell only rises";
  } else if (index >= own.write_index) {
    rule = "the write index passes a packet first";
  } else if (index - own.read_index >= own.ring.size) {
    rule = "a full queue takes no packet";
  } else if (!is_valid(own.packets[index % own.ring.size])) {
    rule = "a packet's header is valid first";
  } else if (take_early_header()) {
    rule = "a packet's header is written last";
  }
  if (rule == nullptr) {
    own.announced = index + 1;
    return;
  }
  note_violation(std::string("doorbell: ") + rule);
  own.is_stopped = true;
  own.on_error(HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
}

signal& find_signal(hsa_signal_t handle) {
  static signal none;
  if (now().signals.contains(handle.handle)) return now().signals[handle.handle];
  note_violation("signal: it must be live");
  return none;
}

}  // namespace

extern "C" {

hsa_status_t hsa_signal_create(hsa_signal_value_t initial_value, uint32_t /*num_consumers*/,
                               const hsa_agent_t* /*consumers*/, hsa_signal_t* signal) {
  FAKE_HSA_ENTER();
  signal->handle = ++now().last_handle;
  now().signals[signal->handle].value = initial_value;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_signal_destroy(hsa_signal_t signal) {
  FAKE_HSA_ENTER();
  if (find_signal(signal).on_wait) self.breaks("a copy is waited for first");
  now().signals.erase(signal.handle);
  return HSA_STATUS_SUCCESS;
}

hsa_signal_value_t hsa_signal_load_scacquire(hsa_signal_t signal) {
  const state_lock lock(state_mutex());
  return find_signal(signal).value;
}

// A doorbell's handle is its queue's address.
void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  const state_lock lock(state_mutex());
  const auto rung = now().queues.find(reinterpret_cast<hsa_queue_t*>(signal.handle));
  if (rung == now().queues.end()) {
    find_signal(signal).value = value;
  } else {
    ring_doorbell(*rung->second, static_cast<std::uint64_t>(value));
  }
  changed().notify_all();
}

// It returns at any change, since a wait may end early.
hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition,
                                             hsa_signal_value_t compare_value,
                                             uint64_t timeout_hint,
                                             hsa_wait_state_t /*wait_state_hint*/) {
  state_lock lock(state_mutex());
  if (condition != HSA_SIGNAL_CONDITION_LT || timeout_hint > ticks_per_second) {
    note_violation("signal: here, a bounded wait for a lower value");
  } else if (const auto copy = std::exchange(find_signal(signal).on_wait, {})) {
    copy();
  } else if (find_signal(signal).value >= compare_value) {
    changed().wait_until(lock,
                         std::chrono::system_clock::now() + std::chrono::nanoseconds(timeout_hint));
  }
  return find_signal(signal).value;
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*callback)(hsa_status_t, hsa_queue_t*, void*), void* data,
                              uint32_t /*private_segment_size*/, uint32_t /*group_segment_size*/,
                              hsa_queue_t** queue) {
  FAKE_HSA_ENTER();
  if (!is_gpu(agent.handle) || !std::has_single_bit(size) || size < 64) {
    return self.breaks("a GPU, and a power of two from 64 on");
  }
  // Two views, so that the producer's alone can be watched.
  const std::size_t bytes = size * sizeof(packet_t);
  const int file = memfd_create("packets", MFD_CLOEXEC);
  if (ftruncate(file, static_cast<off_t>(bytes)) != 0) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  const auto view = [&] {
    return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  };
  const auto made = std::make_shared<fake_hsa::queue>();
  *queue = &made->ring;
  made->ring = {.type = type,
                .features = HSA_QUEUE_FEATURE_KERNEL_DISPATCH,
                .base_address = view(),
                .doorbell_signal = {reinterpret_cast<std::uint64_t>(*queue)},
                .size = size,
                .reserved1 = 0,
                .id = ++now().last_handle};
  made->packets = static_cast<packet_t*>(view());
  close(file);
  for (uint32_t index = 0; index < size; ++index) {
    made->packets[index].header = HSA_PACKET_TYPE_INVALID;
  }
  if (now().description.watches_packets) watch_packets(made->ring.base_address, bytes);
  made->agent = agent.handle;
  made->on_error = [=, ring = *queue](hsa_status_t status) {
    if (callback != nullptr) callback(status, ring, data);
  };
  made->processor = std::thread(process_packets, std::ref(*made));
  now().queues[*queue] = made;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_queue_destroy(hsa_queue_t* queue) {
  FAKE_HSA_ENTER();
  const auto found = now().queues.extract(queue);
  if (!found) return self.breaks("a live queue");
  auto& own = *found.mapped();
  if (!own.is_stopped && (own.is_running || own.read_index < own.announced)) {
    self.breaks("its kernels end first");
  }
  own.is_stopped = true;
  changed().notify_all();
  stop_watching(queue->base_address);
  self.lock().unlock();
  own.processor.join();
  munmap(own.packets, queue->size * sizeof(packet_t));
  munmap(queue->base_address, queue->size * sizeof(packet_t));
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_queue_set_priority(hsa_queue_t* queue, hsa_amd_queue_priority_t /*priority*/) {
  FAKE_HSA_ENTER();
  return now().queues.contains(queue) ? HSA_STATUS_SUCCESS : self.breaks("a live queue");
}

uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t* queue) {
  const state_lock lock(state_mutex());
  return now().queues.at(queue)->read_index;
}

void hsa_queue_store_write_index_screlease(const hsa_queue_t* queue, uint64_t value) {
  const state_lock lock(state_mutex());
  now().queues.at(queue)->write_index = value;
}

}  // extern "C"
}  // namespace fake_hsa
