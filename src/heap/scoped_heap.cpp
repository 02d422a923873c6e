#include <cstdio>
#include <exception>
#include <lanemalloc/scoped_heap.hpp>
#include <mutex>
#include <set>

#include "common/immortal.hpp"

namespace lanemalloc {
namespace {

// The end of an inner scope would free an outer one's blocks.
struct borrowed_arenas {
  std::mutex mutex;
  std::set<void*> handles;
};

// Never destroyed: a static object may hold a scope.
borrowed_arenas& borrowed() { return detail::immortal<borrowed_arenas>(); }

void borrow(heap_ref arena) {
  const std::scoped_lock lock(borrowed().mutex);
  if (!borrowed().handles.insert(arena.handle()).second) {
    throw error("lanemalloc: this heap is already in a scope; give each scope a heap of its own");
  }
}

void give_back(heap_ref arena) {
  const std::scoped_lock lock(borrowed().mutex);
  borrowed().handles.erase(arena.handle());
}

}  // namespace

scoped_heap::scoped_heap(const heap& arena, void* stream)
    : arena_(&arena), ref_(arena.ref()), stream_(stream) {
  borrow(ref_);
  try {
    // The previous scope's reset may still be queued in another stream.
    detail::ask(detail::owner_of(arena), &detail::heap_owner::follow_reset, stream);
  } catch (...) {
    give_back(ref_);
    throw;
  }
}

scoped_heap::~scoped_heap() {
  try {
    arena_->reset(stream_);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\nlanemalloc: so the scope's blocks are not freed\n", failure.what());
  }
  give_back(ref_);
}

}  // namespace lanemalloc
