#include "heap/exit_status.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "common/loaded_library.hpp"

namespace lanemalloc::detail {
namespace {

// Whoever calls `exit` has joined the threads that set these, or races with them anyway.
constinit std::atomic<void (*)() noexcept> the_last_words{nullptr};
constinit std::atomic<int> failing_status{0};
constinit std::atomic<pid_t> failing_process{0};

void end_exit(int status, void* /*unused*/) {
  the_last_words.load()();
  // glibc lets a handler call it: the handlers that are left run, and the new status stands.
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (final_status(status) != status) std::exit(final_status(status));
}

// One handler of `exit` runs these for all binaries, and the static destructors of libraries.
// A handler that is registered meanwhile comes next.
__attribute__((destructor)) void register_the_end() {
  if (the_last_words.load() != nullptr) on_exit(end_exit, nullptr);
}

}  // namespace

void run_after_destructors(void (*last_words)() noexcept) noexcept {
  if (the_last_words.exchange(last_words) != nullptr) return;
  const char* const own = place_of(reinterpret_cast<const void*>(end_exit)).path;
  if (own != nullptr && *own != '\0') dlopen(own, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

int final_status(int status) noexcept {
  return status % 256 == 0 && failing_process.load() == getpid() ? failing_status.load() : status;
}

void fail_the_process(int status) noexcept {
  if (status == 0) return;
  failing_status.store(status);
  failing_process.store(getpid());
}

}  // namespace lanemalloc::detail
