#include "driver/hsa/api.hpp"

#include <dlfcn.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <lanemalloc/heap.hpp>
#include <string_view>

#include "common/loaded_library.hpp"

namespace lanemalloc::detail::hsa {
namespace {

// A process can have only one runtime, so the one that HIP or OpenMP has brought comes first. ROCm
// does not always tell the dynamic linker where it is.
void* open_runtime(api& outcome) {
  constexpr const char* name = "libhsa-runtime64.so.1";
  if (void* const loaded = find_loaded_library("libhsa-runtime64")) return loaded;
  const auto open = [&](const char* file) {
    void* const library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    const char* const why = library == nullptr ? dlerror() : nullptr;
    const bool is_absent = why != nullptr && std::string_view(why).starts_with(file) &&
                           std::strstr(why, std::strerror(ENOENT)) != nullptr;
    if (why != nullptr && !is_absent)
      std::snprintf(outcome.load_error.data(), outcome.load_error.size(), "%s", why);
    return library;
  };
  if (void* const found = open(name)) return found;
  const char* root = secure_getenv("ROCM_PATH");
  if (root == nullptr || *root == '\0') root = "/opt/rocm";
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%s/lib/%s", root, name);
  return open(path.data());
}

api load() noexcept {
  api loaded;
  void* const library = open_runtime(loaded);
  loaded.is_installed = library != nullptr;

  const auto find = [&]<class Result, class... Parameters>(Result (*&function)(Parameters...),
                                                           const char* name) {
    if (library != nullptr)
      function = reinterpret_cast<Result (*)(Parameters...)>(dlsym(library, name));
    if (function != nullptr) return;
    loaded.missing_symbol = name;
    // Callers look at the flags first.
    function = [](Parameters...) -> Result { std::abort(); };
  };
#define LANEMALLOC_FIND(member, exported, ...) find(loaded.member, #exported);
  LANEMALLOC_HSA_VIRTUAL_MEMORY_FUNCTIONS(LANEMALLOC_FIND)
  loaded.has_virtual_memory_calls = loaded.missing_symbol == nullptr;
  loaded.missing_symbol = nullptr;
  LANEMALLOC_HSA_FUNCTIONS(LANEMALLOC_FIND)
#undef LANEMALLOC_FIND
  return loaded;
}

}  // namespace

const api& runtime() noexcept {
  static const api opened = load();
  return opened;
}

// The runtime's text is the name, a colon and a sentence.
const char* error_name(status code) noexcept {
  thread_local std::array<char, 80> name;
  const char* text = nullptr;
  if (runtime().status_string(code, &text) == success) {
    std::snprintf(name.data(), name.size(), "%.*s", static_cast<int>(std::strcspn(text, ":")),
                  text);
  } else {
    std::snprintf(name.data(), name.size(), "HSA status %#x", static_cast<unsigned>(code));
  }
  return name.data();
}

void fail(const std::string& reason) { throw error("lanemalloc: " + reason); }

void check(status code, const char* call) {
  if (code != success) fail(std::string(call) + " failed with " + error_name(code));
}

}  // namespace lanemalloc::detail::hsa
