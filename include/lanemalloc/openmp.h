/* Chooses what malloc means in OpenMP target regions. docs/meanings.md is the manual. */
#ifndef LANEMALLOC_OPENMP_H
#define LANEMALLOC_OPENMP_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size): this is C. */
#include <lanemalloc/lanemalloc.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How long blocks live, and where. Each OpenMP device has a heap for each, made on first use. */
typedef enum lanemalloc_meaning {
  LANEMALLOC_PER_DEVICE = 0, /* a block lives on the device until it is freed: the default */
  LANEMALLOC_PER_REGION = 1, /* or until lanemalloc_omp_end at the latest */
  LANEMALLOC_PER_PROCESS = 2 /* the host can use and free it too, at the same address */
} lanemalloc_meaning;

/* These are for the host, and take an OpenMP device number. On failure they return -1 or NULL, and
 * lanemalloc_last_error() says why. */

/* From now until lanemalloc_omp_end, new blocks of every target region on the device have this
 * meaning. free and realloc take blocks of any meaning at any time. Pairs do not nest, and no
 * region may be running or queued on the device at either call. */
int lanemalloc_omp_begin(int device_num, lanemalloc_meaning meaning);
int lanemalloc_omp_end(int device_num);

/* The heap, for the functions of lanemalloc.h. It lasts as long as the process. */
lanemalloc_heap* lanemalloc_omp_heap(int device_num, lanemalloc_meaning meaning);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size) */

#endif
