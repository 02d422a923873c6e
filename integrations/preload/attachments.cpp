#include "preload/attachments.hpp"

#include <atomic>
#include <lanemalloc/heap.hpp>
#include <map>
#include <mutex>
#include <variant>

#include "attach/attach.hpp"
#include "attach/rendezvous.hpp"
#include "common/immortal.hpp"
#include "common/library_thread.hpp"
#include "driver/cuda/context.hpp"
#include "preload/notices.hpp"
#include "relink/driver_call.hpp"
#include "relink/handle.hpp"

namespace lanemalloc::detail {
namespace {

struct loaded_code {
  std::variant<CUmodule, CUlibrary> code;
  std::unique_ptr<replacement> source;
  // By context id. A module has its one entry from the start.
  std::map<std::uint64_t, void*> handles;
};

struct registry {
  std::mutex mutex;
  std::map<const void*, loaded_code> loaded;
};

// Null until something is relinked, so that other programs get no heap and pay only this load.
constinit std::atomic<heap_table*> joined_table{nullptr};

constinit thread_local attachment last_attachment;
// The heap's own work, as it is made, may come back here through another copy of the library.
constinit thread_local bool is_attaching = false;

bool has_instance(const loaded_code& entry, const device_context& current) {
  return std::holds_alternative<CUlibrary>(entry.code) || entry.handles.contains(current.id);
}

bool is_needed(const device_context& current) {
  registry& all = immortal<registry>();
  const std::scoped_lock lock(all.mutex);
  for (const auto& [key, entry] : all.loaded) {
    if (has_instance(entry, current)) return true;
  }
  return false;
}

bool give_to_all(const device_context& current, void* handle) {
  registry& all = immortal<registry>();
  const std::scoped_lock lock(all.mutex);
  bool complete = true;
  for (auto& [key, entry] : all.loaded) {
    if (!has_instance(entry, current)) continue;
    void*& held = entry.handles[current.id];
    if (held == handle) continue;
    try {
      std::visit([handle](auto code) { give_handle(code, handle); }, entry.code);
      held = handle;
    } catch (const error& failure) {
      note_unattached(entry.source->name, failure.what());
      complete = false;
    }
  }
  return complete;
}

void attach_current(heap_table& table) noexcept {
  const auto current = current_cuda_context();
  if (!current || is_attaching || last_attachment.holds(table, current->id)) return;
  // A trim's kernel needs no heap, and whoever holds the table may be waiting for that trim.
  if (is_library_thread()) return;
  is_attaching = true;
  try {
    // A context with no relinked code gets no heap.
    const attachment needless{current->id, table.epoch()};
    if (is_needed(*current)) {
      const relaxed_capture relaxed;
      failure_text reported_already;
      attach(table, *current, last_attachment, reported_already,
             [&](void* handle) { return give_to_all(*current, handle); });
    } else {
      last_attachment = needless;
    }
  } catch (const std::exception&) {
    last_attachment = {};  // the host is out of memory: the next launch tries again
  }
  is_attaching = false;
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

// Null, with a report, if the process's heap is of another version.
heap_table* add(const void* key, loaded_code entry) {
  note_relinked();
  {
    registry& all = immortal<registry>();
    const std::scoped_lock lock(all.mutex);
    // A module that went with its context was never withdrawn, and its address is used again.
    all.loaded.insert_or_assign(key, std::move(entry));
  }
  heap_table* table = join_process();
  if (table != nullptr) table->advance_epoch();
  // Release: publishes the table to the acquire in attach_before_launch.
  joined_table.store(table, std::memory_order_release);
  return table;
}

}  // namespace

void enlist(CUmodule code, std::unique_ptr<replacement> source) {
  const std::uint64_t context_id = current_cuda_context().value_or(device_context{}).id;
  source->image = std::string();
  heap_table* table =
      add(code, {.code = code, .source = std::move(source), .handles = {{context_id, nullptr}}});
  if (table != nullptr) attach_current(*table);
}

void enlist(CUlibrary code, std::unique_ptr<replacement> source) {
  add(code, {.code = code, .source = std::move(source), .handles = {}});
}

std::unique_ptr<replacement> withdraw(const void* code) noexcept {
  registry& all = immortal<registry>();
  const std::scoped_lock lock(all.mutex);
  auto node = all.loaded.extract(code);
  return node ? std::move(node.mapped().source) : nullptr;
}

void attach_before_launch(CUstream stream) noexcept {
  // Acquire: pairs with the release in `add`.
  heap_table* table = joined_table.load(std::memory_order_acquire);
  if (table == nullptr) return;
  CUcontext other = other_context_of(stream);
  if (other != nullptr && LANEMALLOC_DRIVER(cuCtxPushCurrent)(other) != CUDA_SUCCESS) return;
  attach_current(*table);
  if (other != nullptr) LANEMALLOC_DRIVER(cuCtxPopCurrent)(&other);
}

}  // namespace lanemalloc::detail
