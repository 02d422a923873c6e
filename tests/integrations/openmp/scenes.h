/* One program holds every scene, and its argument names one. A scene ends it at its first fault. */
#ifndef LANEMALLOC_TESTS_OPENMP_SCENES_H
#define LANEMALLOC_TESTS_OPENMP_SCENES_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <lanemalloc/openmp.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
void expect(int holds, const char* condition, const char* file, int line);

uint64_t live_blocks(int device, lanemalloc_meaning meaning);

/* Fills `rows`, on the host, with blocks of 400 B that a region has allocated and marked. */
void make_rows(int device, int** rows, int count);
/* A region checks the marks, and frees the blocks. */
void free_rows(int device, int** rows, int count);

void use_c_functions(void);
void use_every_construct(void);
void keep_registers(void);
void use_operators(void);
void fail_in_new(void);
void use_constructors(void);
void use_vectors(void);
void share_with_cuda(void);

void use_a_scope(void);
void share_with_the_host(void);
void misuse_meanings(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
