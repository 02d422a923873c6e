/* Each allocation function, from each kind of region. */
#include "scenes.h"

enum { count = 2000 };

static void use_standard_functions(void) {
  static unsigned char* blocks[count][3];
  int faults = 0;
#pragma omp target teams distribute parallel for map(from : blocks) reduction(+ : faults)
  for (int index = 0; index < count; ++index) {
    const size_t bytes = 1 + ((size_t)index * 3);
    const size_t alignment = (size_t)16 << (index % 8);
    unsigned char* zeroed = calloc(bytes, 2);
    for (size_t at = 0; at < bytes * 2; ++at) faults += zeroed[at] != 0;
    zeroed[0] = zeroed[bytes] = (unsigned char)index;
    blocks[index][0] = realloc(zeroed, bytes * 5);
    blocks[index][1] = aligned_alloc(alignment, alignment * 3);
    blocks[index][2] = omp_alloc(bytes, omp_default_mem_alloc);
  }
  EXPECT(faults == 0);
  EXPECT(live_blocks(0, LANEMALLOC_PER_DEVICE) == 3UL * count);
  for (int index = 0; index < count; ++index) {
    EXPECT((uintptr_t)blocks[index][1] % ((size_t)16 << (index % 8)) == 0);
  }

#pragma omp target teams distribute parallel for map(to : blocks) reduction(+ : faults)
  for (int index = 0; index < count; ++index) {
    const unsigned char* grown = blocks[index][0];
    faults += grown[0] != (unsigned char)index || grown[1 + (index * 3)] != (unsigned char)index;
    free(blocks[index][0]);
    free(blocks[index][1]);
    omp_free(blocks[index][2], omp_default_mem_alloc);
  }
  EXPECT(faults == 0);
}

static void use_openmp_functions(void) {
  static unsigned char* blocks[count][3];
  int faults = 0;
#pragma omp target teams distribute parallel for map(from : blocks) reduction(+ : faults)
  for (int index = 0; index < count; ++index) {
    const size_t bytes = 1 + ((size_t)index * 3);
    const size_t alignment = (size_t)4 << (index % 10);
    unsigned char* zeroed = omp_calloc(bytes, 2, omp_default_mem_alloc);
    for (size_t at = 0; at < bytes * 2; ++at) faults += zeroed[at] != 0;
    zeroed[bytes] = (unsigned char)index;
    blocks[index][0] = omp_realloc(zeroed, bytes * 5, omp_null_allocator, omp_null_allocator);
    faults += blocks[index][0][bytes] != (unsigned char)index;
    blocks[index][1] = omp_aligned_alloc(alignment, alignment * 3, omp_default_mem_alloc);
    blocks[index][2] = omp_aligned_calloc(alignment, 3, alignment, omp_default_mem_alloc);
    for (size_t at = 0; at < alignment * 3; ++at) faults += blocks[index][2][at] != 0;
    faults += ((uintptr_t)blocks[index][1] | (uintptr_t)blocks[index][2]) % alignment != 0;
    faults += omp_calloc(0, bytes, omp_default_mem_alloc) != NULL;
  }
  EXPECT(faults == 0);
  EXPECT(live_blocks(0, LANEMALLOC_PER_DEVICE) == 3UL * count);

#pragma omp target teams distribute parallel for map(to : blocks) reduction(+ : faults)
  for (int index = 0; index < count; ++index) {
    faults +=
        omp_realloc(blocks[index][0], 0, omp_default_mem_alloc, omp_default_mem_alloc) != NULL;
    omp_free(blocks[index][1], omp_default_mem_alloc);
    omp_free(blocks[index][2], omp_null_allocator);
  }
  EXPECT(faults == 0);
}

void use_c_functions(void) {
  use_standard_functions();
  use_openmp_functions();
}

#pragma omp declare target
static int* marked(int mark) {
  int* cells = malloc(400);
  if (cells != NULL) cells[0] = cells[99] = mark;
  return cells;
}
#pragma omp end declare target

static void take_back(int** rows) {
  EXPECT(live_blocks(0, LANEMALLOC_PER_DEVICE) == count);
  free_rows(0, rows, count);
}

void use_every_construct(void) {
  static int* rows[count];
#pragma omp target nowait map(from : rows)
  for (int row = 0; row < count; ++row) rows[row] = marked(row);
#pragma omp taskwait
  take_back(rows);

/* Only here do GCC's lanes run apart. clang would just warn that it cannot vectorize. */
#ifndef __clang__
#pragma omp target teams distribute parallel for simd map(from : rows)
  for (int row = 0; row < count; ++row) rows[row] = marked(row);
  take_back(rows);
#endif

#pragma omp target teams distribute parallel for thread_limit(1024) map(from : rows)
  for (int row = 0; row < count; ++row) rows[row] = marked(row);
  take_back(rows);

  /* One thread of a team allocates for all, and the runtime allocates to share `marks`. */
#pragma omp target teams distribute map(from : rows)
  for (int first = 0; first < count; first += 500) {
    int* team_marks = malloc(500 * sizeof(int));
    int marks[500];
    for (int row = 0; row < 500; ++row) team_marks[row] = marks[row] = first + row;
#pragma omp parallel for
    for (int row = 0; row < 500; ++row) rows[team_marks[row]] = marked(marks[row]);
    free(team_marks);
  }
  take_back(rows);
}

/* ptxas keeps values in registers across `malloc` and `free` that it would save across other calls.
 */
void keep_registers(void) {
  enum { held = 48, rounds = 8 };
  static unsigned sums[count];
#pragma omp target teams distribute parallel for map(from : sums)
  for (int seed = 0; seed < count; ++seed) {
    unsigned values[held];
    for (unsigned at = 0; at < held; ++at) values[at] = (seed * 64U) + at;
    for (volatile int round = 0; round < rounds; ++round) {
      volatile unsigned* word = malloc(16 + ((((size_t)seed * 7) + round) % 64 * 16));
      *word = 3;
      for (unsigned at = 0; at < held; ++at) values[at] *= *word;
      free((void*)word);
    }
    sums[seed] = 0;
    for (unsigned at = 0; at < held; ++at) sums[seed] += values[at] ^ at;
  }
  for (unsigned seed = 0; seed < count; ++seed) {
    unsigned sum = 0;
    for (unsigned at = 0; at < held; ++at) sum += (((seed * 64U) + at) * 6561) ^ at;
    EXPECT(sums[seed] == sum);
  }
}
