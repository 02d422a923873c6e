/* malloc per region and per process. */
#include <string.h>

#include "scenes.h"

enum { count = 100000, kept_count = 10 };
static int* rows[count];

void use_a_scope(void) {
  int* older[kept_count];
  for (int round = 0; round < 3; ++round) {
    make_rows(0, older, kept_count);
    EXPECT(lanemalloc_omp_begin(0, LANEMALLOC_PER_REGION) == 0);
    make_rows(0, rows, count);
    free_rows(0, rows, count / 2);
    EXPECT(live_blocks(0, LANEMALLOC_PER_REGION) == count / 2);

    /* A block from before the scope keeps its meaning when it moves. */
#pragma omp target map(tofrom : older)
    older[0] = realloc(older[0], 100000);
    free_rows(0, older, kept_count / 2);
    EXPECT(lanemalloc_omp_end(0) == 0);
    EXPECT(live_blocks(0, LANEMALLOC_PER_REGION) == 0);
    EXPECT(live_blocks(0, LANEMALLOC_PER_DEVICE) == kept_count / 2);
#pragma omp target map(to : older)
    for (int row = kept_count / 2; row < kept_count; ++row) free(older[row]);
  }
  EXPECT(lanemalloc_heap_verify(lanemalloc_omp_heap(0, LANEMALLOC_PER_REGION)) == 0);
}

void share_with_the_host(void) {
  EXPECT(lanemalloc_omp_begin(0, LANEMALLOC_PER_PROCESS) == 0);
  make_rows(0, rows, count);
  EXPECT(lanemalloc_omp_end(0) == 0);
  for (int row = 0; row < count; ++row) EXPECT(rows[row][0] == row && rows[row][99] == row);

  /* The host puts blocks of its own in the place of some, and the device then frees all. */
  lanemalloc_heap* heap = lanemalloc_omp_heap(0, LANEMALLOC_PER_PROCESS);
  lanemalloc_heap_destroy(heap); /* it is only lent */
  for (int row = 0; row < count; row += count / 100) {
    EXPECT(lanemalloc_heap_free(heap, rows[row]) == 0);
    rows[row] = lanemalloc_heap_malloc(heap, 1000);
    EXPECT(rows[row] != NULL);
    rows[row][0] = rows[row][99] = row;
  }
  EXPECT(live_blocks(0, LANEMALLOC_PER_PROCESS) == count);
  free_rows(0, rows, count);
  EXPECT(live_blocks(0, LANEMALLOC_PER_PROCESS) == 0);
  size_t released = 0;
  EXPECT(lanemalloc_heap_trim(heap, &released) == 0 && released != 0);
  EXPECT(lanemalloc_heap_verify(heap) == 0);
}

static int says(const char* text) { return strstr(lanemalloc_last_error(), text) != NULL; }

void misuse_meanings(void) {
  EXPECT(lanemalloc_omp_end(0) == -1 && says("has no lanemalloc_omp_begin"));
  /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is the mistake */
  EXPECT(lanemalloc_omp_begin(0, (lanemalloc_meaning)3) == -1 && says("3 is not"));
  EXPECT(lanemalloc_omp_begin(-7, LANEMALLOC_PER_REGION) == -1 && says("-7 is not"));
  EXPECT(lanemalloc_omp_heap(omp_get_initial_device(), LANEMALLOC_PER_DEVICE) == NULL &&
         says("not an OpenMP device"));

  EXPECT(lanemalloc_omp_begin(0, LANEMALLOC_PER_REGION) == 0);
  make_rows(0, rows, 10);
  EXPECT(lanemalloc_omp_begin(0, LANEMALLOC_PER_PROCESS) == -1 && says("does not nest"));
  EXPECT(live_blocks(0, LANEMALLOC_PER_REGION) == 10);
  EXPECT(lanemalloc_omp_end(0) == 0);
}
