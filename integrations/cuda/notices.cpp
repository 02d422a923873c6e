#include "cuda/notices.hpp"

#include <mutex>
#include <ranges>

#include "common/error_text.hpp"
#include "common/immortal.hpp"
#include "common/source_names.hpp"
#include "cuda/callers.hpp"
#include "diagnostics/messages.hpp"

namespace lanemalloc::detail {
namespace {

void say(const std::string& text, const char* reason = "") {
  struct record {
    std::mutex mutex;
    std::set<std::string> said;
  };
  const std::string line = text + without_prefix(reason);
  record& all = immortal<record>();
  const std::scoped_lock lock(all.mutex);
  if (all.said.insert(line).second) print_lines(line);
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

void note_late_module(std::set<std::string> kernels) {
  constexpr std::size_t most_names = 3;
  std::string names;
  // Numba adds a kernel of its own to each module.
  if (kernels.size() > 1) kernels.erase("NRT_MemSys_set");
  for (const std::string& each : kernels | std::views::take(most_names)) {
    // Numba's names have tags, in brackets, that are longer than the rest.
    const std::string whole = demangled(each);
    names += (names.empty() ? "" : ", ") + whole.substr(0, whole.find_first_of("[(", 1));
  }
  if (kernels.size() > most_names)
    names += " and " + std::to_string(kernels.size() - most_names) + " more";
  say("the module of " + names +
      " allocates, and came before lanemalloc, so it stays on CUDA's heap; "
      "load it anew, or start the program with `lanemalloc run`");
}

void note_unstamped(const std::string& module_name, const char* reason) {
  // Python stamps all code, in case a profile is started.
  if (always_finds_callers.load(std::memory_order_relaxed)) return;
  say("reports will not name the sites of " + module_name + ": ", reason);
}

void note_unsanitized(bool has_other_code) {
  say(std::string("a module calls calloc, realloc or malloc_usable_size, which CUDA's heap lacks. "
                  "It stays on lanemalloc's, whose blocks compute-sanitizer does not know") +
      (has_other_code ? ", and cannot free those of earlier modules" : "") +
      "; LANEMALLOC_CHECK=1 puts all modules there, and checks their blocks");
}

void note_short_stack(const char* reason) {
  say("the stack limit cannot be raised for malloc, so recursion has less room: ", reason);
}

void note_too_many_registers(const char* kernel, int registers, unsigned threads) noexcept try {
  const std::string count = std::to_string(threads);
  say(demangled(kernel) + " takes " + std::to_string(registers) + " registers, too many for " +
      count + " threads a block; if it allocates, --inline adds to " +
      "them: give it __launch_bounds__(" + count + "), or build without --inline");
} catch (const std::bad_alloc&) {
  return;
}

}  // namespace lanemalloc::detail
