// A program comes to the driver's functions by their symbols, or by asking cuGetProcAddress.

#include <dlfcn.h>
#include <sys/stat.h>

#include <algorithm>
#include <string>

#include "common/immortal.hpp"
#include "cuda/hook.hpp"
#include "cuda/interpose.hpp"
#include "relink/driver_call.hpp"

namespace lanemalloc::detail {
namespace {

const std::vector<hook>& all_hooks();

std::string_view base_name(const hook& each) {
  return each.symbol.substr(0, each.symbol.find('_'));
}

// What cuGetProcAddress gives for the hook's function, which need not be the symbol's address.
void* offered_address(const hook& each) {
  const cuuint64_t flags = each.symbol.ends_with("_ptsz") || each.symbol.ends_with("_ptds")
                               ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                               : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
  void* address = nullptr;
  LANEMALLOC_DRIVER(cuGetProcAddress_v2)(std::string(base_name(each)).c_str(), &address,
                                         each.version, flags, nullptr);
  return address;
}

// One name stands for several functions, by version and by default stream. The driver is asked
// which of them it gave, so that one from a later CUDA, with other parameters, is left alone.
constexpr auto substituting = [](auto original, const char* name, void** function, auto... rest) {
  const CUresult status = original(name, function, rest...);
  if (status != CUDA_SUCCESS || *function == nullptr) return status;
  const auto found = std::ranges::find_if(all_hooks(), [&](const hook& each) {
    return base_name(each) == name && offered_address(each) == *function;
  });
  if (found != all_hooks().end()) *function = found->function;
  return status;
};

const std::vector<hook>& all_hooks() {
  struct table {
    table() {
      using first_lookup = CUresult(const char*, void**, int, cuuint64_t);
      hooks = {hook_for<first_lookup, decltype(substituting), 0>::named("cuGetProcAddress", 11030),
               LANEMALLOC_HOOK(cuGetProcAddress_v2, substituting)};
      for (const auto part :
           {context_hooks, launch_hooks, load_hooks, memory_hooks, stream_hooks}) {
        std::ranges::copy(part(), std::back_inserter(hooks));
      }
    }
    std::vector<hook> hooks;
  };
  return immortal<table>().hooks;
}

constinit std::atomic<bool> is_installed{false};

}  // namespace

// The driver starts a thread as it starts. To ask it would be a call of CUDA, which Nsight Compute
// refuses from a constructor that runs before its own.
bool may_driver_have_started() noexcept {
  constexpr nlink_t links_with_one_thread = 3;
  struct stat threads{};
  return stat("/proc/self/task", &threads) == 0 && threads.st_nlink > links_with_one_thread &&
         dlopen(cuda::library_name, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
}

void install_hooks() {
  // Acquire and release: whoever sees it set also sees the work done.
  if (is_installed.load(std::memory_order_acquire)) return;
  const unhooked_scope scope;
  const bool was_loaded = dlopen(cuda::library_name, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  const bool may_be_started = may_driver_have_started();
  // First, so that this binary's heaps keep calling the driver itself.
  if (!cuda::open_library().installed) {
    dlerror();
    return;
  }
  void* const driver = dlopen(cuda::library_name, RTLD_LAZY | RTLD_NOLOAD);

  // A hook can give out any other, so each knows its original before the first is published.
  std::map<std::uintptr_t, std::uintptr_t> replacements;
  cuda::symbol_list originals;
  const std::vector<hook>& hooks = all_hooks();
  replace_exports(driver, [&](std::string_view name, const std::uintptr_t address) {
    std::uintptr_t original = address;
    if (const auto found = std::ranges::find(hooks, name, &hook::symbol); found != hooks.end()) {
      const auto function = reinterpret_cast<std::uintptr_t>(found->function);
      // Another thread may have been here first. Release: pairs with the acquire in the hook.
      if (address != function) found->original->store(~address, std::memory_order_release);
      original = ~found->original->load(std::memory_order_relaxed);
      replacements[original] = function;
    }
    originals[name] = reinterpret_cast<void*>(original);
    return address;
  });
  // A hook must not need the dynamic loader's lock: a constructor may hold it, and wait for a
  // thread that calls the driver.
  cuda::remember_symbols(std::move(originals));
  replace_exports(driver, [&](std::string_view name, std::uintptr_t address) {
    const auto found = std::ranges::find(hooks, name, &hook::symbol);
    return found == hooks.end() ? address : reinterpret_cast<std::uintptr_t>(found->function);
  });

  for (const hook& each : hooks) {
    if (!may_be_started || each.original->load(std::memory_order_relaxed) == 0) continue;
    if (void* const offered = offered_address(each)) {
      replacements.try_emplace(reinterpret_cast<std::uintptr_t>(offered),
                               reinterpret_cast<std::uintptr_t>(each.function));
    }
  }
  // Until the driver has been started, the program has no pointers but those of the loader.
  if (was_loaded) replace_pointers(driver, replacements, may_be_started);
  is_installed.store(true, std::memory_order_release);
}

}  // namespace lanemalloc::detail
