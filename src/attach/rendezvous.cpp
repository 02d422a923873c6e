#include "attach/rendezvous.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <string>
#include <vector>

#include "common/binary_notes.hpp"
#include "heap/live_heaps.hpp"

extern "C" {
__attribute__((used)) constinit lanemalloc::detail::binary_record lanemalloc_binary_record{
    .version = LANEMALLOC_ABI_VERSION};
}
LANEMALLOC_BINARY_NOTE(LANEMALLOC_RECORD_NOTE, lanemalloc_binary_record);

namespace lanemalloc::detail {
namespace {

binary_record& own_record() { return lanemalloc_binary_record; }

template <class Visitor>
void for_each_record(Visitor visit) {
  for_each_noted_binary(LANEMALLOC_RECORD_NOTE, [&](const char* path, void* record) {
    visit(path, *static_cast<binary_record*>(record));
  });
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
                   "lanemalloc: %s (ABI %d) cannot share a heap with %s (ABI %u); "
                   "build both with one version of lanemalloc\n",
                   name_of(own_path), LANEMALLOC_ABI_VERSION, name_of(member_path),
                   member->version);
      return;
    }
    provided = member == nullptr;
    table = provided ? &local_heap_table() : member->table.load(std::memory_order_relaxed);
    own_record().table.store(table, std::memory_order_relaxed);
    // Release: whoever calls it sees this binary relocated.
    own_record().make_room.store(live_heap::make_room_in_all, std::memory_order_release);
  });

  // The table, its heaps and their service threads all run this binary's code.
  if (provided) stay_loaded();
  return table;
}

// Calls `visit(record)` for each other binary for which `wanted(record)` holds, with no lock held.
template <class Wanted, class Visit>
void for_each_peer(Wanted wanted, Visit visit) {
  const auto is_peer = [&](const binary_record& record) {
    return &record != &own_record() && is_compatible(record) && wanted(record);
  };
  std::vector<std::string> peers;
  for_each_record([&](const char* path, const binary_record& record) {
    if (is_peer(record)) peers.emplace_back(path);
  });
  for (const std::string& peer : peers) {
    // Opening it waits for another thread's dlopen to finish its constructors, and holds off a
    // dlclose. It may have been unloaded and loaded again by now, so its record is found anew.
    void* held = reopen(peer.c_str(), 0);
    if (held == nullptr) continue;
    const binary_record* found = nullptr;
    for_each_record([&](const char* path, const binary_record& record) {
      if (peer == path && is_peer(record)) found = &record;
    });
    if (found != nullptr) visit(*found);
    dlclose(held);
  }
}

}  // namespace

heap_table* join_process() noexcept {
  static heap_table* const table = find_or_provide_table();
  return table;
}

void stay_loaded() noexcept {
  // Not a lock, which a thread could hold while it waits for another's dlopen. Relaxed: the flag
  // carries no data.
  static constinit std::atomic<bool> is_done;
  if (is_done.load(std::memory_order_relaxed)) return;
  const char* own_path = "";
  for_each_record([&](const char* path, const binary_record& record) {
    if (&record == &own_record()) own_path = path;
  });
  reopen(own_path, RTLD_NODELETE);
  is_done.store(true, std::memory_order_relaxed);
}

bool make_room_in_peers(bool waits_for_kernels) noexcept {
  // Acquire: pairs with the release in find_or_provide_table.
  const auto maker_of = [](const binary_record& record) {
    return record.make_room.load(std::memory_order_acquire);
  };
  bool has_made = false;
  try {
    for_each_peer(maker_of, [&](const binary_record& record) {
      has_made = maker_of(record)(waits_for_kernels) || has_made;
    });
  } catch (const std::bad_alloc&) {
    return has_made;
  }
  return has_made;
}

void share_slots(const void* runtime, slot_filler fill) noexcept {
  own_record().fill.store(fill, std::memory_order_relaxed);
  // Release: publishes `fill` to fill_peer_slots.
  own_record().runtime.store(runtime, std::memory_order_release);
}

bool fill_peer_slots(const void* runtime, const device_context& current, void* handle) {
  bool all_filled = true;
  for_each_peer(
      // Acquire: pairs with the release in share_slots.
      [&](const binary_record& record) {
        return record.runtime.load(std::memory_order_acquire) == runtime;
      },
      [&](const binary_record& record) {
        // Relaxed: `runtime` has published it.
        all_filled = record.fill.load(std::memory_order_relaxed)(current, handle) && all_filled;
      });
  return all_filled;
}

}  // namespace lanemalloc::detail
