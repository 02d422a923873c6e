// A program that is linked to the driver meets the hooks first, since this library is preloaded.
// CUDA's runtime and most bindings ask for the driver's functions instead, in one of two ways.

#include <dlfcn.h>

#include <atomic>
#include <string_view>

#include "preload/hooks.hpp"
#include "relink/driver_call.hpp"

namespace lanemalloc::detail {
namespace {

using dlsym_function = void*(void*, const char*) noexcept;

// It can be called before any constructor has run, and from within malloc.
dlsym_function* next_dlsym() noexcept {
  static constinit std::atomic<void*> known{nullptr};
  // Relaxed: every thread finds the same address, and it carries no data.
  void* found = known.load(std::memory_order_relaxed);
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"}) {
    if (found != nullptr) break;
    found = dlvsym(RTLD_NEXT, "dlsym", version);
    known.store(found, std::memory_order_relaxed);
  }
  return reinterpret_cast<dlsym_function*>(found);
}

// Calls `matches(symbol, version)` for each hook, and returns the first for which it holds.
template <class Matches>
void* find_hook(Matches matches) {
#define LANEMALLOC_TRY(symbol, version) \
  if (matches(std::string_view(#symbol), version)) return reinterpret_cast<void*>(&(symbol));
  LANEMALLOC_HOOKS(LANEMALLOC_TRY)
#undef LANEMALLOC_TRY
  return nullptr;
}

void* hook_named(std::string_view name) {
  return find_hook([name](std::string_view symbol, int /*version*/) { return symbol == name; });
}

// One name stands for several functions, by version and by default stream. The driver is asked
// which of them it gave, so that one from a later CUDA, with other parameters, is left alone.
void substitute(const char* name, void** function) {
  void* hook = find_hook([&](std::string_view symbol, int version) {
    if (symbol.substr(0, symbol.find('_')) != name) return false;
    const cuuint64_t flags = symbol.ends_with("_ptsz")
                                 ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                 : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    void* meant = nullptr;
    LANEMALLOC_DRIVER(cuGetProcAddress_v2)(name, &meant, version, flags, nullptr);
    return meant != nullptr && meant == *function;
  });
  if (hook != nullptr) *function = hook;
}

__attribute__((noinline)) void* find_or_substitute(void* library, const char* name) {
  void* found = next_dlsym()(library, name);
  return found != nullptr && found == cuda::find_symbol(name) ? hook_named(name) : found;
}

}  // namespace
}  // namespace lanemalloc::detail

using lanemalloc::detail::substitute;

extern "C" {

// The linker sends this library's own calls here, so that they reach the driver itself.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
void* __wrap_dlsym(void* library, const char* name) {
  return lanemalloc::detail::next_dlsym()(library, name);
}

// glibc tells by the return address whose scope to search, so the last call has to be a jump. The
// build optimises this file to make it one, and a test checks that it is.
__attribute__((visibility("default"))) void* dlsym(void* handle, const char* name) noexcept {
  using namespace lanemalloc::detail;  // NOLINT(google-build-using-namespace)
  if (handle != RTLD_NEXT && handle != RTLD_DEFAULT && name[0] == 'c' && name[1] == 'u' &&
      hook_named(name) != nullptr) {
    return find_or_substitute(handle, name);
  }
  return next_dlsym()(handle, name);
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
  const CUresult status = LANEMALLOC_DRIVER(cuGetProcAddress)(name, function, version, flags);
  if (status == CUDA_SUCCESS) substitute(name, function);
  return status;
}

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* outcome) {
  const CUresult status =
      LANEMALLOC_DRIVER(cuGetProcAddress_v2)(name, function, version, flags, outcome);
  if (status == CUDA_SUCCESS) substitute(name, function);
  return status;
}

}  // extern "C"
