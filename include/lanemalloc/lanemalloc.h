/* The host side of the explicit API, for C and for other languages' bindings. */
#ifndef LANEMALLOC_LANEMALLOC_H
#define LANEMALLOC_LANEMALLOC_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The device of the calling thread's CUDA context, else GPU 0, else the CPU if there is no GPU. */
#define LANEMALLOC_DEFAULT_DEVICE (-1)
/* Plain memory, for CPU threads. */
#define LANEMALLOC_HOST_MEMORY (-2)

typedef struct lanemalloc_heap lanemalloc_heap;

/* An option as a user types it, such as {"limit", "512 MiB"}. */
typedef struct lanemalloc_option {
  const char* name;
  const char* value;
} lanemalloc_option;

/* The fields of lanemalloc::statistics. Later versions only add fields, at the end. */
typedef struct lanemalloc_statistics {
  uint64_t live_bytes;
  uint64_t live_blocks;
  uint64_t peak_bytes;
  uint64_t mapped_bytes;
  uint64_t limit_bytes;
  uint64_t growths;
  uint64_t failed_requests;
} lanemalloc_statistics;

/* `device` is a CUDA ordinal or one of the two values above. Returns NULL on failure. */
lanemalloc_heap* lanemalloc_heap_create(int device, const lanemalloc_option* options, size_t count);

/* Waits for the work that the heap's CUDA context is running. Does nothing with NULL. */
void lanemalloc_heap_destroy(lanemalloc_heap* heap);

/* What a kernel passes to the constructor of lanemalloc::heap_ref. Returns NULL on failure. */
void* lanemalloc_heap_handle(const lanemalloc_heap* heap);

/* Stores a CUDA ordinal or LANEMALLOC_HOST_MEMORY. Returns 0, or -1 on failure. */
int lanemalloc_heap_device(const lanemalloc_heap* heap, int* device);

/* Pass `sizeof *stats`. Exactly that much is written, with zero in any field that this version of
 * the library does not know. Returns 0, or -1 on failure. */
int lanemalloc_heap_stats(const lanemalloc_heap* heap, lanemalloc_statistics* stats, size_t size);

/* Why the calling thread's latest failed call failed, or "". Valid until its next failure. */
const char* lanemalloc_last_error(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
