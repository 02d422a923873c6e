// The functions that stand in for the driver's. Each ends in the driver's own.
#pragma once

#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "attach/make_room.hpp"

// A hook for the driver's `symbol`, which returns `around(original, arguments...)`.
#define LANEMALLOC_HOOK(symbol, around) \
  ::lanemalloc::detail::hook_for<decltype(symbol), decltype(around), __LINE__>::named(#symbol)
// Two: code that is built with --default-stream per-thread calls the second. A blocking copy's has
// another suffix.
#define LANEMALLOC_STREAM_HOOKS(symbol, around) LANEMALLOC_HOOK_PAIR(symbol, around, "_ptsz")
#define LANEMALLOC_COPY_HOOKS(symbol, around) LANEMALLOC_HOOK_PAIR(symbol, around, "_ptds")
#define LANEMALLOC_HOOK_PAIR(symbol, around, suffix)                                        \
  LANEMALLOC_HOOK(symbol, around),                                                          \
      ::lanemalloc::detail::hook_for<decltype(symbol), decltype(around), -__LINE__>::named( \
          #symbol suffix)

namespace lanemalloc::detail {

struct hook {
  std::string_view symbol;
  int version;  // of CUDA, in which the name without its suffix means this function
  void* function;
  // Complemented, or `replace_pointers` would replace it too.
  std::atomic<std::uintptr_t>* original;
};

// In this scope the thread's calls pass through the hooks untouched, or, if not `is_unhooked`, as
// the program's own do.
class unhooked_scope {
 public:
  explicit unhooked_scope(bool is_unhooked = true) : outer_(std::exchange(is_open, is_unhooked)) {}
  unhooked_scope(const unhooked_scope&) = delete;
  unhooked_scope& operator=(const unhooked_scope&) = delete;
  ~unhooked_scope() { is_open = outer_; }

  [[nodiscard]] bool is_nested() const { return outer_; }

 private:
  static inline constinit thread_local bool is_open = false;
  bool outer_;
};

template <class Function, class Around, int Distinction>
struct hook_for;

template <class... Parameters, class Around, int Distinction>
struct hook_for<CUresult(Parameters...), Around, Distinction> {
  static hook named(std::string_view symbol, int version = 12000) {
    return {symbol, version, reinterpret_cast<void*>(call), &original};
  }

  static CUresult call(Parameters... arguments) {
    // Acquire: pairs with the release by which the hook was published.
    auto* const driver =
        reinterpret_cast<CUresult (*)(Parameters...)>(~original.load(std::memory_order_acquire));
    const unhooked_scope scope;
    return scope.is_nested() ? driver(arguments...) : Around{}(driver, arguments...);
  }

  static inline constinit std::atomic<std::uintptr_t> original{0};
};

// A call that fails for lack of memory is made again after a trim.
inline constexpr auto making_room = [](auto call, auto... arguments) {
  return with_room(CUDA_ERROR_OUT_OF_MEMORY, [&] { return call(arguments...); });
};

std::vector<hook> context_hooks();
std::vector<hook> launch_hooks();
std::vector<hook> load_hooks();
std::vector<hook> memory_hooks();
std::vector<hook> stream_hooks();

// Of the captures that began after the hooks.
bool is_any_stream_capturing() noexcept;
// Whether a graph has been captured or launched. It carries no data.
inline constinit std::atomic<bool> has_seen_graph{false};
// If set, it follows each call by which the program may have learnt that a kernel has ended. It
// carries no data.
inline constinit std::atomic<void (*)() noexcept> after_wait{nullptr};

bool may_driver_have_started() noexcept;

// Does nothing where there is no driver. It may be called again, and by several threads at once.
// Throws `std::system_error`.
void install_hooks();

// Whether every load is relinked, and not only those of `load_module`. It carries no data.
inline constinit std::atomic<bool> relinks_every_load{false};

}  // namespace lanemalloc::detail
