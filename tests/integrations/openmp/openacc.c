/* Allocates from each kind of OpenACC region, and prints where it ran. */
#include <openacc.h>
#include <stdio.h>
#include <stdlib.h>

int count_live_blocks(void);

/* The rows take 16 MiB, which is twice CUDA's own heap. */
enum { count = 4096, length = 1024 };
static int* rows[count];
static int is_on_gpu;

static void expect_count(const char* scene, const char* what, int found, int wanted) {
  if (found == wanted) return;
  printf("%s: %d %s, not %d\n", scene, found, what, wanted);
  exit(1);
}

#pragma acc routine seq
static int* marked(int mark) {
  int* cells = malloc(length * sizeof(int));
  if (cells != NULL) cells[0] = cells[length - 1] = mark;
  return cells;
}

/* Zeroed, and then moved. */
#pragma acc routine seq
static int* grown(int mark) {
  int* cells = calloc(1 + (mark % 100), sizeof(int));
  if (cells == NULL) return NULL;
  cells[0] += mark;
  int* moved = realloc(cells, length * sizeof(int));
  if (moved == NULL) {
    free(cells);
    return NULL;
  }
  moved[length - 1] = mark;
  return moved;
}

static void take_back(const char* scene) {
  if (is_on_gpu) expect_count(scene, "live blocks", count_live_blocks(), count);
  int wrong = 0;
#pragma acc parallel loop gang vector copyin(rows) reduction(+ : wrong)
  for (int row = 0; row < count; ++row) {
    wrong += rows[row] == NULL || rows[row][0] != row || rows[row][length - 1] != row;
    free(rows[row]);
  }
  expect_count(scene, "wrong rows", wrong, 0);
  if (is_on_gpu) expect_count(scene, "blocks after the frees", count_live_blocks(), 0);
}

static void use_each_level(void) {
#pragma acc parallel loop gang copyout(rows)
  for (int row = 0; row < count; ++row) rows[row] = marked(row);
  take_back("gang");

#pragma acc parallel loop gang worker num_workers(8) copyout(rows)
  for (int row = 0; row < count; ++row) rows[row] = grown(row);
  take_back("worker");

#pragma acc parallel loop gang vector vector_length(128) copyout(rows)
  for (int row = 0; row < count; ++row) rows[row] = row % 3 == 0 ? marked(row) : grown(row);
  take_back("vector");

  /* One lane allocates for the others of its gang. */
#pragma acc parallel loop gang copyout(rows)
  for (int row = 0; row < count; ++row) {
    int* cells = rows[row] = malloc(length * sizeof(int));
#pragma acc loop vector
    for (int cell = 0; cell < length; ++cell) cells[cell] = row;
  }
  take_back("gang, then vector");
}

static void use_each_construct(int queue) {
#pragma acc kernels copyout(rows)
  for (int row = 0; row < count; ++row) rows[row] = marked(row);
  take_back("kernels");

#pragma acc serial copyout(rows)
  for (int row = 0; row < count; ++row) rows[row] = marked(row);
  take_back("serial");

#pragma acc parallel loop gang vector num_gangs(queue * 4) async(queue) wait(1, 2) copyout(rows)
  for (int row = 0; row < count; ++row) rows[row] = marked(row);
#pragma acc wait
  take_back("async");

  int* own[1] = {NULL};
#pragma acc parallel if (queue < 0) copyout(own)
  own[0] = marked(7);
  expect_count("if (false)", "in the host's block", own[0][0], 7);
  free(own[0]);
}

static void survive_a_shutdown(void) {
#pragma acc parallel loop gang vector copyout(rows)
  for (int row = 0; row < count; ++row) rows[row] = marked(row);
  const acc_device_t type = acc_get_device_type();
  acc_shutdown(type);
  acc_init(type);
  take_back("shutdown");
}

/* Not with realloc, which fits in 64 registers only where nvcc can hold it to that. */
static void fill_a_block(void) {
#pragma acc parallel loop gang worker vector num_workers(32) vector_length(32) copyout(rows)
  for (int row = 0; row < count; ++row) rows[row] = marked(row);
  take_back("1,024 threads");
}

int main(int argc, char** argv) {
  (void)argv;
  is_on_gpu = acc_get_device_type() == acc_device_nvidia;
  /* Asking for the heap must leave the device for the program to start. */
  if (is_on_gpu) expect_count("start", "live blocks", count_live_blocks(), 0);
  acc_init(acc_get_device_type());
  use_each_level();
  use_each_construct(argc + 2);
  survive_a_shutdown();
  fill_a_block();
  puts(is_on_gpu ? "gpu" : "host");
  return 0;
}
