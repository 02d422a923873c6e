// Uses all of the device API with no standard header, so that a compiler must take all of it.
#include <lanemalloc/allocator.hpp>
#include <lanemalloc/heap_ref.hpp>
#include <lanemalloc/host_ref.hpp>
#include <lanemalloc/vector.hpp>

#ifdef __CUDACC__
#define ENTRY_POINT __global__
#else
#define ENTRY_POINT
#endif

extern "C" ENTRY_POINT void every_call(lanemalloc::heap_ref heap, unsigned long* sizes) {
  // The vector calls realloc, and the allocator malloc.
  lanemalloc::vector<unsigned long, lanemalloc::heap_ref> grown(heap);
  if (!grown.append(sizes, sizes[0])) return;
  void* blocks[] = {grown.release(), heap.calloc(sizes[2], sizes[3]),
                    lanemalloc::allocator<char, lanemalloc::heap_ref>(heap).allocate(sizes[1]),
                    heap.aligned_alloc(sizes[4], sizes[5])};
  for (void* block : blocks) {
    *sizes++ = heap.usable_size(block);
    heap.free(block);
  }
}

using measure = lanemalloc::host_function<lanemalloc::user_opcode(0), int(const char*, float)>;

extern "C" ENTRY_POINT void every_host_call(lanemalloc::host_ref host, char* text) {
  host.ping();
  host.free(host.malloc(host.call<measure>(text, 1).value));
  host.post<measure>(text, 2);
  host.open(measure::opcode).send_and_recv(text[0], text[1]);
  if (host.write(lanemalloc::host_stream::error, text, 2) == lanemalloc::host_status::ok) {
    host.exit(0);
  }
  host.abort();
}
