#include "cuda/attachments.hpp"

#include <algorithm>
#include <atomic>
#include <lanemalloc/heap.hpp>
#include <map>
#include <mutex>

#include "attach/attach.hpp"
#include "attach/rendezvous.hpp"
#include "common/error_text.hpp"
#include "common/immortal.hpp"
#include "common/library_thread.hpp"
#include "cuda/callers.hpp"
#include "cuda/handle_writer.hpp"
#include "cuda/hook.hpp"
#include "cuda/notices.hpp"
#include "cuda/pools.hpp"
#include "cuda/stack_limit.hpp"
#include "cuda/stand_aside.hpp"
#include "driver/cuda/context.hpp"
#include "relink/driver_call.hpp"

namespace lanemalloc::detail {
namespace {

struct loaded_code {
  std::string name;
  load_outcome source;
  // By context id. A module has its one entry from the start.
  std::map<std::uint64_t, void*> handles;
};

struct registry {
  std::mutex mutex;
  std::map<code_handle, loaded_code> loaded;
};

// Until the first is set, a program gets no heap and pays only its load. They carry no data.
constinit std::atomic<bool> has_code{false};
constinit std::atomic<bool> has_inline_code{false};

constinit thread_local attachment last_attachment;

bool has_work() {
  return has_code.load(std::memory_order_relaxed) ||
         has_stood_aside.load(std::memory_order_relaxed);
}

// Calls `visit(code, entry)` for what has an instance in the context, with the registry locked.
template <class Visit>
void for_each_instance(const device_context& current, Visit visit) {
  registry& all = immortal<registry>();
  const std::scoped_lock lock(all.mutex);
  for (auto& [code, entry] : all.loaded) {
    if (std::holds_alternative<CUlibrary>(code) || entry.handles.contains(current.id)) {
      visit(code, entry);
    }
  }
}

// Zero if no code there has the allocator.
std::uint32_t stack_needed(const device_context& current) {
  std::uint32_t bytes = 0;
  for_each_instance(current, [&](code_handle /*code*/, const loaded_code& entry) {
    for (const handle_variable& each : entry.source.handles) {
      bytes = std::max(bytes, each.stack_bytes);
    }
  });
  return bytes;
}

bool give_to_all(const device_context& current, void* handle) {
  std::vector<std::string> failed;
  const CUresult written = making_room([&] {
    CUresult worst = CUDA_SUCCESS;
    failed.clear();
    for_each_instance(current, [&](code_handle code, loaded_code& entry) {
      void*& held = entry.handles[current.id];
      if (held == handle) return;
      if (held == nullptr && entry.source.is_stamped) locate_functions(code);
      const CUresult status = write_handle(code, entry.source.handles, handle);
      if (status == CUDA_SUCCESS) {
        // Another thread may have had a heap to give since this one was refused, and think it done.
        if (handle == nullptr) join_process()->advance_epoch();
        held = handle;
      } else {
        failed.push_back(entry.name);
        worst = status;
      }
    });
    return worst;
  });
  for (const std::string& name : failed) note_unattached(name, cuda::error_name(written));

  const CUresult reserved = reserve_stack(current, stack_needed(current));
  if (reserved != CUDA_SUCCESS) note_short_stack(cuda::error_name(reserved));
  return written == CUDA_SUCCESS && reserved == CUDA_SUCCESS;
}

// Null if the stream runs in the current context.
CUcontext other_context_of(CUstream stream) {
  if (stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
    return nullptr;
  }
  CUcontext owner = nullptr;
  CUcontext current = nullptr;
  LANEMALLOC_DRIVER(cuCtxGetCurrent)(&current);
  const bool is_known = LANEMALLOC_DRIVER(cuStreamGetCtx)(stream, &owner) == CUDA_SUCCESS;
  return is_known && owner != current ? owner : nullptr;
}

// Whether the kernel's module has the allocator. Without a kernel, any may be about to run.
bool may_allocate(const device_context& current, CUfunction kernel) {
  CUmodule home = nullptr;
  if (kernel != nullptr) LANEMALLOC_DRIVER(cuFuncGetModule)(&home, function_of(kernel));
  bool is_found = false;
  for_each_instance(current, [&](code_handle code, const loaded_code& entry) {
    if (is_found || entry.source.handles.empty()) return;
    CUmodule instance = nullptr;
    if (const auto* library = std::get_if<CUlibrary>(&code); library == nullptr) {
      instance = *std::get_if<CUmodule>(&code);
    } else if (home != nullptr) {
      LANEMALLOC_DRIVER(cuLibraryGetModule)(&instance, *library);
    }
    is_found = home == nullptr || instance == home;
  });
  return is_found;
}

void attach_if_needed(const heap_table& table, CUfunction kernel) noexcept {
  const auto current = current_cuda_context();
  if (!current) return;
  const bool is_attached = last_attachment.holds(table, current->id);
  // To attach may make the heap, which needs memory whichever kernel is next.
  if (has_pools() && may_allocate(*current, is_attached ? kernel : nullptr)) {
    release_pools_if_due(*current);
  }
  if (is_attached) return;
  // A trim's kernel needs no heap, and whoever holds the table may be waiting for that trim.
  if (is_library_thread()) return;
  const attachment needless{current->id, table.epoch()};
  if (stack_needed(*current) == 0) {
    last_attachment = needless;
    return;
  }
  failure_text reported_already;
  attach_current(reported_already);
}

}  // namespace

void enlist(code_handle code, std::string name, load_outcome loaded) {
  if (std::erase_if(loaded.handles,
                    [](auto& each) { return each.abi != LANEMALLOC_ABI_VERSION; })) {
    note_unattached(name, "it was compiled with another version of lanemalloc; recompile it");
  }
  if (std::ranges::any_of(loaded.handles, &handle_variable::is_inline)) {
    has_inline_code.store(true, std::memory_order_relaxed);
  }
  loaded_code entry{.name = std::move(name), .source = std::move(loaded), .handles = {}};
  if (std::holds_alternative<CUmodule>(code)) {
    entry.handles[current_cuda_context().value_or(device_context{}).id] = nullptr;
    entry.source.image.reset();  // the driver has a copy of its own
  }
  {
    registry& all = immortal<registry>();
    const std::scoped_lock lock(all.mutex);
    // A module that went with its context was never withdrawn, and its address is used again.
    all.loaded.insert_or_assign(code, std::move(entry));
  }
  join_process()->advance_epoch();
  has_code.store(true, std::memory_order_relaxed);
}

// NOLINTNEXTLINE(bugprone-exception-escape): a variant of pointers always has a value.
std::unique_ptr<const std::string> withdraw(code_handle code) noexcept {
  registry& all = immortal<registry>();
  const std::scoped_lock lock(all.mutex);
  auto node = all.loaded.extract(code);
  return node ? std::move(node.mapped().source.image) : nullptr;
}

bool has_inline_allocator() noexcept { return has_inline_code.load(std::memory_order_relaxed); }

heap* attach_current(failure_text& why) noexcept {
  try {
    const auto current = current_cuda_context();
    if (!current) throw error("lanemalloc: the thread has no current CUDA context");
    const relaxed_capture relaxed;
    return attach(*join_process(), *current, last_attachment, why,
                  [&](void* handle) { return give_to_all(*current, handle); });
  } catch (const std::exception& failure) {
    write_message(why, failure);
  }
  return nullptr;
}

CUfunction function_of(CUfunction launched) noexcept {
  CUfunction function = nullptr;
  // The calls for functions check what kind of handle they have, and those for kernels may not.
  CUmodule home = nullptr;
  if (LANEMALLOC_DRIVER(cuFuncGetModule)(&home, launched) == CUDA_SUCCESS) return launched;
  const CUresult status =
      LANEMALLOC_DRIVER(cuKernelGetFunction)(&function, reinterpret_cast<CUkernel>(launched));
  return status == CUDA_SUCCESS ? function : launched;
}

void attach_before_launch(CUstream stream, CUfunction kernel) noexcept {
  if (has_work()) attach_in_context(other_context_of(stream), kernel);
}

void attach_in_context(CUcontext other, CUfunction kernel) noexcept {
  if (!has_work()) return;
  if (other != nullptr && LANEMALLOC_DRIVER(cuCtxPushCurrent)(other) != CUDA_SUCCESS) return;
  if (has_stood_aside.load(std::memory_order_relaxed)) enlarge_cudas_heap();
  attach_if_needed(*join_process(), kernel);
  if (other != nullptr) LANEMALLOC_DRIVER(cuCtxPopCurrent)(&other);
}

}  // namespace lanemalloc::detail
