/* A user of the C API, compiled as C. Each function returns 0, or the line of a failed check. */
#include <lanemalloc/lanemalloc.h>
#include <string.h>

#define CHECK(condition) \
  if (!(condition)) return __LINE__

int c_makes_and_reads_a_heap(void) {
  const lanemalloc_option options[] = {{"limit", "64 MiB"}, {"reserve", "32m"}};
  lanemalloc_heap* heap = lanemalloc_heap_create(LANEMALLOC_HOST_MEMORY, options, 2);
  lanemalloc_statistics stats;
  int device = 0;
  CHECK(heap != NULL);
  CHECK(lanemalloc_heap_handle(heap) != NULL);
  CHECK(lanemalloc_heap_device(heap, &device) == 0 && device == LANEMALLOC_HOST_MEMORY);
  CHECK(lanemalloc_heap_stats(heap, &stats, sizeof stats) == 0);
  CHECK(stats.limit_bytes == UINT64_C(64) << 20 && stats.mapped_bytes == UINT64_C(32) << 20);
  lanemalloc_heap_destroy(heap);
  return 0;
}

int c_manages_blocks(void) {
  const size_t mib = (size_t)1 << 20;
  lanemalloc_heap* heap = lanemalloc_heap_create(LANEMALLOC_HOST_MEMORY, NULL, 0);
  void* small = lanemalloc_heap_malloc(heap, 40);
  void* large = lanemalloc_heap_malloc(heap, 200 * mib);
  lanemalloc_block blocks[2] = {{NULL, 0}, {NULL, 0}};
  size_t count = 0;
  CHECK(lanemalloc_heap_blocks(heap, blocks, 1, &count) == 0 && count == 2);
  CHECK(blocks[0].address == small && blocks[0].bytes == 48 && blocks[1].address == NULL);
  CHECK(lanemalloc_heap_free(heap, large) == 0);
  CHECK(lanemalloc_heap_trim(heap, &count) == 0 && count >= 150 * mib);

  CHECK(lanemalloc_heap_set_limit(heap, 1) == -1 && lanemalloc_heap_set_limit(heap, 64 * mib) == 0);
  CHECK(lanemalloc_heap_malloc(heap, 64 * mib) == NULL);
  CHECK(strstr(lanemalloc_last_error(), "out of memory") != NULL);
  CHECK(lanemalloc_heap_reset(heap, NULL) == 0 && lanemalloc_heap_trim(heap, NULL) == 0);
  CHECK(lanemalloc_heap_blocks(heap, NULL, 0, &count) == 0 && count == 0);
  CHECK(lanemalloc_heap_blocks(heap, NULL, 1, &count) == -1);
  CHECK(lanemalloc_heap_verify(heap) == 0 && lanemalloc_heap_verify(NULL) == -1);
  lanemalloc_heap_destroy(heap);
  return 0;
}

static void* give_context(size_t elements, void* context) { return elements == 5 ? context : NULL; }

int c_packs_rows(void) {
  lanemalloc_heap* heap = lanemalloc_heap_create(LANEMALLOC_HOST_MEMORY, NULL, 0);
  void* values = lanemalloc_heap_malloc(heap, 10);
  void* blocks[] = {lanemalloc_heap_malloc(heap, 4), NULL, lanemalloc_heap_malloc(heap, 6)};
  int32_t lengths[] = {2, 1, 3};
  int64_t offsets[4];
  const lanemalloc_ragged_rows rows = {blocks, lengths, 3, offsets, 2, 4, 8, 1};
  size_t count = 0;
  memcpy(blocks[0], "abc", 4);
  memcpy(blocks[2], "defgh", 6);
  CHECK(lanemalloc_heap_pack(heap, &rows, give_context, values, NULL) == -1);
  CHECK(strstr(lanemalloc_last_error(), "row 1,") != NULL);
  lengths[1] = 0;
  CHECK(lanemalloc_heap_pack(heap, NULL, give_context, values, NULL) == -1);
  CHECK(lanemalloc_heap_pack(heap, &rows, NULL, values, NULL) == -1);
  CHECK(lanemalloc_heap_pack(heap, &rows, give_context, values, NULL) == 0);
  CHECK(offsets[0] == 0 && offsets[1] == 2 && offsets[2] == 2 && offsets[3] == 5);
  CHECK(memcmp(values, "abc\0defgh", 10) == 0);
  CHECK(lanemalloc_heap_blocks(heap, NULL, 0, &count) == 0 && count == 1);
  lanemalloc_heap_destroy(heap);
  return 0;
}

int c_is_told_what_went_wrong(void) {
  const lanemalloc_option bad = {"limit", "plenty"};
  const lanemalloc_option no_value = {"limit", NULL};
  lanemalloc_statistics stats;
  CHECK(lanemalloc_heap_create(LANEMALLOC_HOST_MEMORY, &bad, 1) == NULL);
  CHECK(strstr(lanemalloc_last_error(), "lanemalloc: bad value \"plenty\" for limit") != NULL);
  CHECK(lanemalloc_heap_create(LANEMALLOC_HOST_MEMORY, &no_value, 1) == NULL);
  CHECK(lanemalloc_heap_create(LANEMALLOC_HOST_MEMORY, NULL, 1) == NULL);
  CHECK(lanemalloc_heap_handle(NULL) == NULL);
  CHECK(lanemalloc_heap_stats(NULL, &stats, sizeof stats) == -1);
  CHECK(strstr(lanemalloc_last_error(), "`heap` is NULL") != NULL);
  lanemalloc_heap_destroy(NULL);
  return 0;
}
