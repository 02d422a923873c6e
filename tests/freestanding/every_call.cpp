// Uses all of the device API with no standard header, so that a compiler must take all of it.
#include <lanemalloc/heap_ref.hpp>

#ifdef __CUDACC__
#define ENTRY_POINT __global__
#else
#define ENTRY_POINT
#endif

extern "C" ENTRY_POINT void every_call(lanemalloc::heap_ref heap, unsigned long* sizes) {
  void* blocks[] = {heap.realloc(heap.malloc(sizes[0]), sizes[1]), heap.calloc(sizes[2], sizes[3]),
                    heap.aligned_alloc(sizes[4], sizes[5])};
  for (void* block : blocks) {
    *sizes++ = heap.usable_size(block);
    heap.free(block);
  }
}
