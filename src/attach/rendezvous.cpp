#include "attach/rendezvous.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <string>
#include <vector>

#include "attach/binary_notes.hpp"

extern "C" {
__attribute__((used)) constinit lanemalloc::detail::binary_record lanemalloc_binary_record{
    .version = LANEMALLOC_ABI_VERSION};
}
LANEMALLOC_BINARY_NOTE(lanemalloc_binary_record);

namespace lanemalloc::detail {
namespace {

binary_record& own_record() { return lanemalloc_binary_record; }

template <class Visitor>
void for_each_record(Visitor visit) {
  for_each_noted_binary(
      [&](const char* path, void* record) { visit(path, *static_cast<binary_record*>(record)); });
}

bool is_compatible(const binary_record& other) { return other.version == LANEMALLOC_ABI_VERSION; }

// The program itself has an empty path.
const char* name_of(const char* path) { return *path == '\0' ? "the program" : path; }
void* reopen(const char* path, int flags) {
  return dlopen(*path == '\0' ? nullptr : path, RTLD_LAZY | RTLD_NOLOAD | flags);
}

heap_table* find_or_provide_table() noexcept {
  const char* own_path = "";
  heap_table* table = nullptr;
  bool provided = false;

  with_binaries_locked([&] {
    const binary_record* member = nullptr;
    const char* member_path = nullptr;
    for_each_record([&](const char* path, const binary_record& record) {
      if (&record == &own_record()) own_path = path;
      // Relaxed: every access to `table` is made under the lock on the binaries.
      if (member != nullptr || record.table.load(std::memory_order_relaxed) == nullptr) return;
      member = &record;
      member_path = path;
    });

    if (member != nullptr && !is_compatible(*member)) {
      std::fprintf(stderr,
                   "lanemalloc: %s (ABI %d) cannot share a heap with %s (ABI %u), "
                   "so its device malloc returns NULL; build both with one version of lanemalloc\n",
                   name_of(own_path), LANEMALLOC_ABI_VERSION, name_of(member_path),
                   member->version);
      return;
    }
    provided = member == nullptr;
    table = provided ? &local_heap_table() : member->table.load(std::memory_order_relaxed);
    own_record().table.store(table, std::memory_order_relaxed);
  });

  // The table, its heaps and their service threads all run this binary's code.
  if (provided) reopen(own_path, RTLD_NODELETE);
  return table;
}

bool uses_runtime(const binary_record& record, const void* runtime) {
  // Acquire: pairs with the release in share_slots.
  return is_compatible(record) && record.runtime.load(std::memory_order_acquire) == runtime;
}

}  // namespace

heap_table* join_process() noexcept {
  static heap_table* const table = find_or_provide_table();
  return table;
}

void share_slots(const void* runtime, slot_filler fill) noexcept {
  own_record().fill.store(fill, std::memory_order_relaxed);
  // Release: publishes `fill` to uses_runtime.
  own_record().runtime.store(runtime, std::memory_order_release);
}

bool fill_peer_slots(const void* runtime, const device_context& current, void* handle) {
  std::vector<std::string> peers;
  for_each_record([&](const char* path, const binary_record& record) {
    if (&record != &own_record() && uses_runtime(record, runtime)) peers.emplace_back(path);
  });

  bool all_filled = true;
  for (const std::string& peer : peers) {
    // Opening it waits for another thread's dlopen to finish its constructors, and holds off a
    // dlclose. It may have been unloaded and loaded again by now, so its record is found anew.
    void* held = reopen(peer.c_str(), 0);
    if (held == nullptr) continue;
    slot_filler fill = nullptr;
    for_each_record([&](const char* path, const binary_record& record) {
      if (peer != path || !uses_runtime(record, runtime)) return;
      fill = record.fill.load(std::memory_order_relaxed);  // published by `runtime`
    });
    if (fill != nullptr && !fill(current, handle)) all_filled = false;
    dlclose(held);
  }
  return all_filled;
}

}  // namespace lanemalloc::detail
