/* Leaks a block in a program with unified shared memory, for a checked heap to report. */
#include <stdlib.h>

#pragma omp requires unified_shared_memory

int main(void) {
  void* block = NULL;
#pragma omp target map(from : block)
  block = malloc(100);
  return block == NULL;
}
