/* The host side of the explicit API, for C and for other languages' bindings. */
#ifndef LANEMALLOC_LANEMALLOC_H
#define LANEMALLOC_LANEMALLOC_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The device of the calling thread's CUDA context; else its HIP device, in a process that has
 * loaded HIP; else NVIDIA GPU 0; else the CPU. */
#define LANEMALLOC_DEFAULT_DEVICE (-1)
/* Plain memory, for CPU threads. */
#define LANEMALLOC_HOST_MEMORY (-2)
/* An AMD GPU, numbered from 0 as `lanemalloc info` lists them. Not run on AMD hardware. */
#define LANEMALLOC_AMD_DEVICE(index) (0x10000 + (index))

typedef struct lanemalloc_heap lanemalloc_heap; /* opaque: a lanemalloc::heap */

/* An option as a user types it, such as {"limit", "512 MiB"}. */
typedef struct lanemalloc_option {
  const char* name;
  const char* value;
} lanemalloc_option;

/* The fields of lanemalloc::statistics. Later versions only add fields, at the end. */
typedef struct lanemalloc_statistics {
  uint64_t live_bytes;      /* in live blocks, each counted at its usable size */
  uint64_t live_blocks;     /* allocated and not yet freed */
  uint64_t peak_bytes;      /* the most that pages in use have held at once */
  uint64_t mapped_bytes;    /* taken from the device, metadata included */
  uint64_t limit_bytes;     /* the limit, after rounding */
  uint64_t growths;         /* times that memory was added after the heap was made */
  uint64_t failed_requests; /* calls that returned NULL */
  uint64_t invalid_frees;   /* double frees, and frees of anything else but a live block */
  uint64_t damaged_blocks;  /* overruns and writes after free that kernels have found */
} lanemalloc_statistics;

typedef struct lanemalloc_block {
  void* address; /* where a live block starts */
  size_t bytes;  /* its usable size */
} lanemalloc_block;

/* The fields of lanemalloc::ragged_rows. The three arrays are on the heap's device. */
typedef struct lanemalloc_ragged_rows {
  const void* blocks;   /* a pointer for each row: a live block, or NULL if it is empty */
  const void* lengths;  /* the elements in each row */
  size_t count;         /* of rows */
  void* offsets;        /* gets `count + 1` entries, from 0 to the sum of the lengths */
  size_t element_bytes; /* of one element */
  size_t length_bytes;  /* of one length: 4 or 8 */
  size_t offset_bytes;  /* of one offset: 4 or 8 */
  int frees;            /* whether the blocks are freed afterwards */
} lanemalloc_ragged_rows;

/* Makes a heap on `device`, a CUDA ordinal or one of the values above. Returns NULL on failure. */
lanemalloc_heap* lanemalloc_heap_create(int device, const lanemalloc_option* options, size_t count);

/* Waits for the work of the heap's CUDA context, and frees its memory. Does nothing with NULL. */
void lanemalloc_heap_destroy(lanemalloc_heap* heap);

/* What a kernel passes to the constructor of lanemalloc::heap_ref. Returns NULL on failure. */
void* lanemalloc_heap_handle(const lanemalloc_heap* heap);

/* Stores a CUDA ordinal, LANEMALLOC_AMD_DEVICE or LANEMALLOC_HOST_MEMORY. Returns 0, or -1. */
int lanemalloc_heap_device(const lanemalloc_heap* heap, int* device);

/* Stores the statistics. Pass `sizeof *stats`: exactly that much is written, with zero in any field
 * that this version of the library does not know. Returns 0, or -1 on failure. */
int lanemalloc_heap_stats(const lanemalloc_heap* heap, lanemalloc_statistics* stats, size_t size);

/* The rest are the members of lanemalloc::heap. Those that return int give 0, or -1 on failure. */

/* Allocates and frees from the host. malloc returns NULL on failure, or if out of memory. */
void* lanemalloc_heap_malloc(const lanemalloc_heap* heap, size_t bytes);
int lanemalloc_heap_free(const lanemalloc_heap* heap, void* block);
/* Stores the block's usable size, which is 0 unless `block` is the start of a live block. */
int lanemalloc_heap_usable_size(const lanemalloc_heap* heap, const void* block, size_t* bytes);

/* Gives unused memory back to the device, and stores how much unless `released_bytes` is NULL. */
int lanemalloc_heap_trim(const lanemalloc_heap* heap, size_t* released_bytes);
/* Changes the limit, and trims if more is mapped. Fails if it is too small. */
int lanemalloc_heap_set_limit(const lanemalloc_heap* heap, size_t bytes);
/* Frees every block, in order with the work in `stream`, a CUDA or HIP stream. */
int lanemalloc_heap_reset(const lanemalloc_heap* heap, void* stream);
/* Copies the rows end to end into what `allocate` returns, which is aligned to 16 bytes, and writes
 * their offsets, in order with the work in `stream`. If a row is faulty, nothing is freed. */
int lanemalloc_heap_pack(const lanemalloc_heap* heap, const lanemalloc_ragged_rows* rows,
                         void* (*allocate)(size_t elements, void* context), void* context,
                         void* stream);

/* Stores how many blocks are live, and the first `capacity` of them. */
int lanemalloc_heap_blocks(const lanemalloc_heap* heap, lanemalloc_block* blocks, size_t capacity,
                           size_t* count);
/* Checks every invariant. Fails if the heap has a fault, and the last error names the first. */
int lanemalloc_heap_verify(const lanemalloc_heap* heap);

/* Why the calling thread's latest failed call failed, or "". Valid until its next failure. */
const char* lanemalloc_last_error(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
