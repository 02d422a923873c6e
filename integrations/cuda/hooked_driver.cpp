#include "cuda/hooked_driver.hpp"

#include <algorithm>
#include <array>

#include "attach/rendezvous.hpp"
#include "common/error_text.hpp"
#include "common/immortal.hpp"
#include "cuda/attachments.hpp"
#include "cuda/callers.hpp"
#include "cuda/hook.hpp"
#include "cuda/late_code.hpp"
#include "cuda/notices.hpp"
#include "cuda/stand_aside.hpp"
#include "relink/driver_call.hpp"

namespace lanemalloc::detail {
namespace {

// `image` is followed by a zero.
CUmodule load_with_heap(const std::string& image) {
  if (!current_cuda_context()) throw error("lanemalloc: the thread has no current CUDA context");
  const relaxed_capture relaxed;
  CUmodule loaded = nullptr;
  std::array<char, 1024> log{};
  const auto load = [&](const void* bytes) {
    std::array names{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
    return making_room(LANEMALLOC_DRIVER(cuModuleLoadDataEx), &loaded, bytes, names.size(),
                       names.data(), values.data());
  };
  load_outcome outcome = load_relinked({.image = image.data(),
                                        .size = image.size(),
                                        .options = {},
                                        .is_for_every_device = false,
                                        .stamp = wants_callers() ? stamp_and_remember : nullptr},
                                       load);
  if (!outcome.failure.empty()) throw error("the module cannot be relinked: " + outcome.failure);
  const CUresult status = outcome.status ? *outcome.status : load(image.data());
  if (status != CUDA_SUCCESS) {
    throw error(std::string("the module fails to load with ") + cuda::error_name(status) +
                (log[0] == '\0' ? "" : ": ") + log.data());
  }
  if (outcome.handles.empty()) return loaded;

  enlist(loaded, "a module given to load_module", std::move(outcome));
  failure_text why{};
  if (attach_current(why) != nullptr) return loaded;
  withdraw(loaded);
  LANEMALLOC_DRIVER(cuModuleUnload)(loaded);
  throw error(why.data());
}

// The search takes too long for every start, so it needs a sign, or a listener who has asked.
void report_late_code() {
  const bool was_used = has_cudas_heap_been_used();
  if (!was_used && !(has_message_listener() && has_any_context())) return;
  const auto modules = modules_on_cudas_heap();
  std::ranges::for_each(modules, note_late_module);
  if (was_used && modules.empty()) note_late_start();
}

class local_driver final : public hooked_driver {
 public:
  bool install(bool relinks_all, failure_text& why) noexcept override {
    try {
      stay_loaded();
      const bool is_first =
          relinks_all && !relinks_every_load.exchange(true, std::memory_order_relaxed);
      const bool may_be_late = is_first && may_driver_have_started();
      install_hooks();
      if (may_be_late) report_late_code();
      return true;
    } catch (const std::exception& failure) {
      write_message(why, failure);
    }
    return false;
  }

  bool load_module(CUmodule& loaded, std::string_view image,
                   std::span<char> why) noexcept override {
    const unhooked_scope scope;
    try {
      loaded = load_with_heap(std::string(image));
      return true;
    } catch (const std::exception& failure) {
      write_message(why, failure);
    }
    return false;
  }

  heap* attach(failure_text& why) noexcept override {
    const unhooked_scope scope;
    const auto current = current_cuda_context();
    if (current && join_process()->demand(current->device).mapped_bytes == 0) {
      release_pools_if_due(*current);
    }
    return attach_current(why);
  }

  void keep_own_heap(bool finds_callers) noexcept override {
    needs_own_heap.store(true, std::memory_order_relaxed);
    if (finds_callers) always_finds_callers.store(true, std::memory_order_relaxed);
  }

  bool add_pool(pool added) noexcept override { return detail::add_pool(added); }
  bool remove_pool(pool removed) noexcept override { return detail::remove_pool(removed); }

  void release_pools() noexcept override {
    const unhooked_scope scope;
    if (const auto current = current_cuda_context()) detail::release_pools(*current);
  }

  [[nodiscard]] bool is_capturing() const noexcept override { return is_any_stream_capturing(); }

  [[nodiscard]] bool has_used_graphs() const noexcept override {
    return has_seen_graph.load(std::memory_order_relaxed);
  }

  void listen(message_listener listener, void (*on_wait)() noexcept) noexcept override {
    set_message_listener(listener);
    after_wait.store(on_wait, std::memory_order_relaxed);
  }
};

}  // namespace

hooked_driver& hook_driver(bool relinks_all) {
  auto* const driver = static_cast<hooked_driver*>(join_process_or_throw().shared_state(
      "cuda", []() -> void* { return static_cast<hooked_driver*>(&immortal<local_driver>()); }));
  if (driver == nullptr) throw error("lanemalloc: the host is out of memory");
  failure_text why{};
  if (!driver->install(relinks_all, why)) throw error(why.data());
  return *driver;
}

}  // namespace lanemalloc::detail
