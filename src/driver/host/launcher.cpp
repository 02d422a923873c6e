// Programs on CPU threads. The code is a shared object, and each thread of the grid is a thread of
// the process. As on a GPU, only some of the blocks run at a time.
#include "driver/launcher.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <cerrno>
#include <chrono>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <deque>
#include <lanemalloc/heap.hpp>
#include <lanemalloc/platform/cpu_thread.hpp>
#include <lanemalloc/platform/host.hpp>
#include <thread>
#include <vector>

namespace lanemalloc::detail {
namespace {

using entry_point = void (*)(device_address, unsigned, const cpu_thread*);

struct entry_call {
  entry_point function;
  device_address data;
  unsigned step;
};

constexpr u64 resident_threads = 256;
constexpr std::size_t signal_stack_bytes = std::size_t{64} << 10;

// Only the program's frames lie between a thread's start and a jump back to it.
thread_local sigjmp_buf* way_out;
thread_local std::barrier<>* block_barrier;
// A signal's number, or `no_thread`. Relaxed: it carries no data.
std::atomic<int> fault;
constexpr int no_thread = -1;

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp): the program has no tables to unwind by
[[noreturn]] void leave() { siglongjmp(*way_out, 1); }

void on_fault(int number) {
  if (way_out == nullptr) {
    // Not the program's fault. It recurs on return, and then ends the process.
    std::signal(number, SIG_DFL);
    return;
  }
  fault.store(number, std::memory_order_relaxed);
  leave();
}

void run_thread(entry_call entry, cpu_thread self, std::barrier<>* barrier) {
  // For the fault of a stack that has overflowed.
  const auto spare = std::make_unique_for_overwrite<char[]>(signal_stack_bytes);
  const stack_t signal_stack{.ss_sp = spare.get(), .ss_flags = 0, .ss_size = signal_stack_bytes};
  stack_t outer_stack{};
  sigaltstack(&signal_stack, &outer_stack);
  sigjmp_buf start;
  way_out = &start;
  block_barrier = barrier;
  if (sigsetjmp(start, 1) == 0) entry.function(entry.data, entry.step, &self);
  way_out = nullptr;
  sigaltstack(&outer_stack, nullptr);
  // The rest of the block must not go on as if this thread had done its part.
  if (fault.load(std::memory_order_relaxed) == 0) barrier->arrive_and_drop();
}
// NOLINTEND(modernize-avoid-setjmp-longjmp)

u64 volume(const std::array<unsigned, 3>& size) { return u64{size[0]} * size[1] * size[2]; }

cpu_thread place_in(const grid_shape& grid, u64 block, u64 thread) {
  cpu_thread self{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    self.block_size[axis] = grid.threads[axis];
    self.grid_size[axis] = grid.blocks[axis];
    self.thread_index[axis] = thread % grid.threads[axis];
    self.block_index[axis] = block % grid.blocks[axis];
    thread /= grid.threads[axis];
    block /= grid.blocks[axis];
  }
  self.rest = rest_thread;
  self.nanoseconds = steady_nanoseconds;
  self.sync_block = [] { block_barrier->arrive_and_wait(); };
  self.leave = leave;
  return self;
}

void run_grid(entry_call entry, const grid_shape& grid) {
  const u64 blocks = volume(grid.blocks);
  const u64 block_threads = volume(grid.threads);
  for (u64 block = 0; block < blocks && fault.load(std::memory_order_relaxed) == 0;) {
    std::deque<std::barrier<>> barriers;
    std::vector<std::jthread> threads;
    try {
      for (; block < blocks && threads.size() < resident_threads; ++block) {
        std::barrier<>* barrier = &barriers.emplace_back(block_threads);
        for (u64 thread = 0; thread < block_threads; ++thread) {
          threads.emplace_back(run_thread, entry, place_in(grid, block, thread), barrier);
        }
      }
    } catch (const std::exception&) {
      fault.store(no_thread, std::memory_order_relaxed);
    }
  }
}

void* open_code(const std::string& code) {
  if (code.empty()) return dlopen(nullptr, RTLD_NOW);
  const int file = memfd_create("lanemalloc-program", MFD_CLOEXEC);
  if (file < 0 || write(file, code.data(), code.size()) != std::ssize(code)) {
    throw error(std::string("lanemalloc: cannot load the image: ") + std::strerror(errno));
  }
  // The file stays open: the dynamic linker would take a later one of that name for this one.
  return dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW | RTLD_LOCAL);
}

class host_code final : public loaded_code {
 public:
  host_code(const std::string& code, std::atomic<bool>& is_running)
      : library_(open_code(code)), is_running_(&is_running) {
    if (library_ == nullptr) {
      throw error(std::string("lanemalloc: cannot load the image: ") + dlerror());
    }
  }

  std::optional<device_address> find_variable(const char* name) override {
    const auto variable = reinterpret_cast<device_address>(dlsym(library_, name));
    return variable == 0 ? std::nullopt : std::optional(variable);
  }

  void launch(const std::string& kernel, const grid_shape& grid, unsigned /*shared_bytes*/,
              void** arguments) override {
    const entry_call entry{reinterpret_cast<entry_point>(dlsym(library_, kernel.c_str())),
                           *static_cast<device_address*>(arguments[0]),
                           *static_cast<unsigned*>(arguments[1])};
    if (entry.function == nullptr) throw error("lanemalloc: the image has no " + kernel);
    is_running_->store(true, std::memory_order_relaxed);
    launch_ = std::jthread([=, this] {
      run_grid(entry, grid);
      // Pairs with the acquire in poll().
      is_running_->store(false, std::memory_order_release);
    });
  }

 private:
  void* library_;
  std::atomic<bool>* is_running_;
  std::jthread launch_;
};

class host_launcher final : public launcher {
 public:
  host_launcher() {
    struct sigaction action{};
    action.sa_handler = on_fault;
    action.sa_flags = SA_ONSTACK;
    for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP}) {
      sigaction(number, &action, nullptr);
    }
  }

  [[nodiscard]] int device() const noexcept override { return host_device; }
  void set_stack(std::size_t /*bytes*/) override {}

  std::unique_ptr<loaded_code> load(const program_code& code) override {
    return std::make_unique<host_code>(code.native, is_running_);
  }

  launch_state poll() override {
    const bool is_running = is_running_.load(std::memory_order_acquire);
    const int cause = fault.load(std::memory_order_relaxed);
    if (cause == 0) return {.is_running = is_running, .fault = {}};
    return {.is_running = false,
            .fault = cause == no_thread ? "no more threads could be started" : strsignal(cause)};
  }

  // After a fault the threads may never end, so they cannot be joined.
  std::string finish() override {
    while (poll().is_running) std::this_thread::sleep_for(std::chrono::microseconds(200));
    return poll().fault;
  }

 private:
  std::atomic<bool> is_running_ = false;
};

}  // namespace

std::unique_ptr<launcher> open_host_launcher() { return std::make_unique<host_launcher>(); }

}  // namespace lanemalloc::detail
