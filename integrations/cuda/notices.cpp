#include "cuda/notices.hpp"

#include <cxxabi.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <set>

#include "common/error_text.hpp"
#include "common/immortal.hpp"

namespace lanemalloc::detail {
namespace {

void say(const std::string& text, const char* reason = "") {
  struct record {
    std::mutex mutex;
    std::set<std::string> said;
  };
  const std::string line = "lanemalloc: " + text + without_prefix(reason) + '\n';
  record& all = immortal<record>();
  const std::scoped_lock lock(all.mutex);
  if (all.said.insert(line).second) std::fputs(line.c_str(), stderr);
}

}  // namespace

void note_left_behind(const std::string& module_name, const char* reason) {
  say(module_name + " allocates, and stays on CUDA's heap: ", reason);
}

void note_unreadable(const std::string& module_name, const char* reason) {
  say(module_name + " cannot be read, and is passed on as it is: ", reason);
}

void note_unattached(const std::string& module_name, const char* reason) {
  say(module_name + " has no heap, so its malloc returns NULL: ", reason);
}

void note_late_start() {
  say("code that allocates has run before the drop-in was loaded, and stays on CUDA's heap; "
      "to serve it too, start the program with `lanemalloc run`");
}

void note_short_stack(const char* reason) {
  say("the stack limit cannot be raised for malloc, so recursion has less room: ", reason);
}

void note_too_many_registers(const char* kernel, int registers, unsigned threads) noexcept try {
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(kernel, nullptr, nullptr, nullptr), std::free);
  const std::string count = std::to_string(threads);
  say(std::string(plain ? plain.get() : kernel) + " takes " + std::to_string(registers) +
      " registers, too many for " + count + " threads a block; if it allocates, --inline adds to " +
      "them: give it __launch_bounds__(" + count + "), or build without --inline");
} catch (const std::bad_alloc&) {
  return;
}

}  // namespace lanemalloc::detail
