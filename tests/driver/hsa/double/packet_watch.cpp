// Sees the order of a producer's stores to its packets, which a racing reader would catch only by
// luck. The packets are read-only. A store faults, is let through for one instruction, and traps.
#include <sys/mman.h>
#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "driver/hsa/double/state.hpp"

namespace fake_hsa {
namespace {

using watched_packet = hsa_kernel_dispatch_packet_t;

// One thread stores to the packets, and the handlers run on it.
char* watched_start = nullptr;
std::size_t watched_bytes = 0;
const watched_packet* stored_to = nullptr;
watched_packet before_store;
std::atomic<bool> saw_early_header = false;  // relaxed: it carries no data

void set_single_step([[maybe_unused]] void* context, [[maybe_unused]] bool is_on) {
#ifdef __x86_64__
  constexpr greg_t trap_flag = 0x100;
  greg_t& flags = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL];
  flags = is_on ? flags | trap_flag : flags & ~trap_flag;
#endif
}

void before_a_store(int number, siginfo_t* fault, void* context) {
  const auto offset = static_cast<std::size_t>(static_cast<char*>(fault->si_addr) - watched_start);
  if (offset >= watched_bytes) {
    std::signal(number, SIG_DFL);
    return;
  }
  stored_to = reinterpret_cast<watched_packet*>(watched_start) + (offset / sizeof(watched_packet));
  before_store = *stored_to;
  mprotect(watched_start, watched_bytes, PROT_READ | PROT_WRITE);
  set_single_step(context, true);
}

void after_a_store(int /*number*/, siginfo_t* /*trap*/, void* context) {
  const auto is_valid = [](const watched_packet& packet) {
    return packet.header % 256 != HSA_PACKET_TYPE_INVALID;
  };
  constexpr std::size_t body = offsetof(watched_packet, workgroup_size_x);
  const bool body_changed = std::memcmp(reinterpret_cast<const char*>(stored_to) + body,
                                        reinterpret_cast<const char*>(&before_store) + body,
                                        sizeof before_store - body) != 0;
  if (is_valid(before_store) || (is_valid(*stored_to) && body_changed)) {
    saw_early_header.store(true, std::memory_order_relaxed);
  }
  mprotect(watched_start, watched_bytes, PROT_READ);
  set_single_step(context, false);
}

}  // namespace

void watch_packets(void* packets, std::size_t bytes) {
  watched_start = static_cast<char*>(packets);
  watched_bytes = bytes;
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = before_a_store;
  sigaction(SIGSEGV, &action, nullptr);
  action.sa_sigaction = after_a_store;
  sigaction(SIGTRAP, &action, nullptr);
  mprotect(packets, bytes, PROT_READ);
}

void stop_watching(const void* packets) {
  if (packets == watched_start) watched_bytes = 0;
}

bool take_early_header() { return saw_early_header.exchange(false, std::memory_order_relaxed); }

}  // namespace fake_hsa
