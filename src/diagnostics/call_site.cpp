#include "diagnostics/call_site.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <lanemalloc/heap.hpp>
#include <map>
#include <mutex>
#include <sstream>

#include "common/binary_notes.hpp"
#include "common/immortal.hpp"
#include "common/loaded_library.hpp"
#include "common/process.hpp"
#include "common/source_names.hpp"
#include "diagnostics/messages.hpp"

namespace lanemalloc::detail {
namespace {

call_site site_on_gpu(u64 caller) {
  bool (*find)(u64, site_text&) noexcept = nullptr;
  for_each_noted_binary(LANEMALLOC_CALLERS_NOTE, [&](const char* /*path*/, void* variable) {
    const auto& record = *static_cast<const callers_record*>(variable);
    // Acquire: whoever set it has also made its binary stay loaded.
    if (find == nullptr && record.version == LANEMALLOC_ABI_VERSION) {
      find = record.find.load(std::memory_order_acquire);
    }
  });
  site_text found{};
  if (find == nullptr || !find(caller, found)) return {};
  return {.kernel = found.kernel.data(),
          .function = found.function.data(),
          .file = found.file.data(),
          .line = found.line};
}

// addr2line prints a function and a place for each inlined call, innermost first.
call_site site_on_cpu(u64 return_address) {
  const binary_place call = place_of(reinterpret_cast<const void*>(return_address - 1));
  if (call.path == nullptr) return {};
  const bool is_program = *call.path == '\0';
  const std::string binary = is_program ? "/proc/" + std::to_string(getpid()) + "/exe" : call.path;
  std::istringstream frames(
      run_process({"/usr/bin/env", "addr2line", "-Cfie", binary, format_address(call.offset)})
          .output);
  call_site site{.kernel = {},
                 .function = (is_program ? program_invocation_name : binary) + '+' +
                             format_address(call.offset),
                 .file = {}};
  for (std::string function, place;
       std::getline(frames, function) && std::getline(frames, place);) {
    const std::size_t colon = place.rfind(':');
    if (function != "??") site.function = function;
    site.line = colon == std::string::npos ? 0 : std::strtoul(&place[colon + 1], nullptr, 10);
    site.file = site.line == 0 ? "" : place.substr(0, colon);
    if (!is_library_source(site.file)) break;
  }
  return site;
}

}  // namespace

call_site site_of(u64 caller, int device) {
  if (caller == 0) return {};
  if (device != host_device) return site_on_gpu(caller);

  struct known_sites {
    std::mutex mutex;
    std::map<u64, call_site> by_caller;
  };
  known_sites& known = immortal<known_sites>();
  const std::scoped_lock lock(known.mutex);
  const auto found = known.by_caller.find(caller);
  return found != known.by_caller.end() ? found->second
                                        : known.by_caller[caller] = site_on_cpu(caller);
}

std::string describe(const call_site& site) {
  std::string text = site.function;
  if (!site.kernel.empty()) text += (text.empty() ? "" : " in ") + site.kernel;
  if (site.line != 0) text += " at " + site.file + ':' + std::to_string(site.line);
  // A name is the program's, and must not end the line or steer the terminal.
  std::ranges::replace_if(text, [](unsigned char each) { return each < ' '; }, '?');
  return text;
}

}  // namespace lanemalloc::detail
