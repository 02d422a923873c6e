/* For the programs of build-gcc, in C and Fortran. */
#include <lanemalloc/openmp.h>
#include <stdio.h>

/* The blocks in device 0's heap, or -1 with a message. */
int count_live_blocks(void) {
  lanemalloc_heap* heap = lanemalloc_omp_heap(0, LANEMALLOC_PER_DEVICE);
  lanemalloc_statistics stats;
  if (heap != NULL && lanemalloc_heap_verify(heap) == 0 &&
      lanemalloc_heap_stats(heap, &stats, sizeof stats) == 0) {
    return (int)stats.live_blocks;
  }
  puts(lanemalloc_last_error());
  return -1;
}
