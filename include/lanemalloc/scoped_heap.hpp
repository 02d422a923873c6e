// Frees all of a heap's blocks when a scope ends. docs/meanings.md is the manual.
#pragma once

#include <lanemalloc/heap.hpp>
#include <lanemalloc/heap_ref.hpp>

namespace lanemalloc {

// Borrows the whole of `arena`, whose memory stays mapped from one scope to the next. The arena
// must outlive the scope, stay where it is, and serve nothing else meanwhile.
class scoped_heap {
 public:
  // `stream`, a cudaStream_t or CUstream, is where the scope's kernels run. They come after the
  // end of the previous scope. Throws if the arena is in another scope.
  explicit scoped_heap(const heap& arena, void* stream = nullptr);
  explicit scoped_heap(const heap&& arena, void* stream = nullptr) = delete;
  scoped_heap(const scoped_heap&) = delete;
  scoped_heap& operator=(const scoped_heap&) = delete;
  // Frees every block of the arena after the stream's earlier work, and does not wait for that.
  ~scoped_heap();

  // The arena's reference, to pass to the scope's kernels.
  [[nodiscard]] heap_ref ref() const { return ref_; }

 private:
  const heap* arena_;
  heap_ref ref_;
  void* stream_;
};

}  // namespace lanemalloc
