#include "scenes.h"

#include <dlfcn.h>
#include <string.h>

void expect(int holds, const char* condition, const char* file, int line) {
  if (holds) return;
  printf("%s:%d: not so: %s (%s)\n", file, line, condition, lanemalloc_last_error());
  exit(1);
}

uint64_t live_blocks(int device, lanemalloc_meaning meaning) {
  lanemalloc_statistics stats;
  EXPECT(lanemalloc_heap_stats(lanemalloc_omp_heap(device, meaning), &stats, sizeof stats) == 0);
  return stats.live_blocks;
}

void make_rows(int device, int** rows, int count) {
  int faults = 0;
#pragma omp target teams distribute parallel for device(device) map(from : rows[ : count]) \
    reduction(+ : faults)
  for (int row = 0; row < count; ++row) {
    int* cells = rows[row] = malloc(400);
    faults += cells == NULL || omp_is_initial_device();
    if (cells != NULL) cells[0] = cells[99] = row;
  }
  EXPECT(faults == 0);
}

void free_rows(int device, int** rows, int count) {
  int faults = 0;
#pragma omp target teams distribute parallel for device(device) map(to : rows[ : count]) \
    reduction(+ : faults)
  for (int row = 0; row < count; ++row) {
    faults += rows[row][0] != row || rows[row][99] != row || omp_is_initial_device();
    free(rows[row]);
  }
  EXPECT(faults == 0);
}

enum { most_rows = 500000 };
static int* all_rows[most_rows];

static void keep_blocks_between_regions(void) {
  make_rows(0, all_rows, most_rows);
  EXPECT(live_blocks(0, LANEMALLOC_PER_DEVICE) == most_rows);
  free_rows(0, all_rows, most_rows);
}

/* The threads' regions are also the program's first. */
static void use_each_device(void) {
  const int devices = omp_get_num_devices();
#pragma omp parallel for num_threads(devices)
  for (int device = 0; device < devices; ++device) {
    make_rows(device, &all_rows[device * 1000L], 10 + device);
  }
  for (int device = 0; device < devices; ++device) {
    EXPECT(live_blocks(device, LANEMALLOC_PER_DEVICE) == 10U + device);
    free_rows(device, &all_rows[device * 1000L], 10 + device);
    EXPECT(live_blocks(device, LANEMALLOC_PER_DEVICE) == 0);
  }
  printf("%d\n", devices);
}

static void replace_in_library(int count) {
  void* library = dlopen("./library.so", RTLD_NOW | RTLD_LOCAL);
  EXPECT(library != NULL);
  void (*replace_rows)(int**, int) = NULL;
  *(void**)&replace_rows = dlsym(library, "replace_rows");
  replace_rows(all_rows, count);
  EXPECT(dlclose(library) == 0);
}

static void share_with_a_library(void) {
  make_rows(0, all_rows, 100);
  EXPECT(lanemalloc_omp_begin(0, LANEMALLOC_PER_PROCESS) == 0);
  replace_in_library(100);
  EXPECT(lanemalloc_omp_end(0) == 0);
  EXPECT(live_blocks(0, LANEMALLOC_PER_DEVICE) == 0);
  EXPECT(live_blocks(0, LANEMALLOC_PER_PROCESS) == 100);
  free_rows(0, all_rows, 100);
}

static void load_a_library_again(void) {
  make_rows(0, all_rows, 100);
  for (int round = 0; round < 3; ++round) replace_in_library(100);
  free_rows(0, all_rows, 100);
}

static void survive_a_pause(void) {
  make_rows(0, all_rows, 100);
  /* clang's runtime cannot pause a device, and says so. */
  (void)omp_pause_resource(omp_pause_hard, 0);
  free_rows(0, all_rows, 100);
}

/* Prints whether there was a block of 64 MiB, and then one of 64 B. */
static void run_out(void) {
  void* blocks[2];
#pragma omp target map(from : blocks)
  {
    blocks[0] = malloc(64 << 20);
    blocks[1] = malloc(64);
  }
  printf("%d %d\n", blocks[0] != NULL, blocks[1] != NULL);
  exit(0);
}

static void free_twice(void) {
  make_rows(0, all_rows, 2);
  int* row = all_rows[1];
  free_rows(0, all_rows, 2);
#pragma omp target is_device_ptr(row)
  free(row);
}

static void stay_on_the_host(void) {
  char* block = NULL;
#pragma omp target if (0) map(from : block)
  block = malloc(10);
  EXPECT(block != NULL);
  free(block);
#pragma omp target device(omp_get_initial_device()) map(from : block)
  block = malloc(10);
  EXPECT(block != NULL);
  free(block);
}

static const struct {
  const char* name;
  void (*play)(void);
} scenes[] = {
    {"regions", keep_blocks_between_regions},
    {"devices", use_each_device},
    {"library", share_with_a_library},
    {"reload", load_a_library_again},
    {"pause", survive_a_pause},
    {"run-out", run_out},
    {"free-twice", free_twice},
    {"host", stay_on_the_host},
    {"functions", use_c_functions},
    {"constructs", use_every_construct},
    {"registers", keep_registers},
    {"operators", use_operators},
    {"fail-in-new", fail_in_new},
    {"scope", use_a_scope},
    {"process", share_with_the_host},
    {"misuse", misuse_meanings},
#ifdef __clang__
    {"constructors", use_constructors},
    {"vectors", use_vectors},
#endif
#ifdef WITH_CUDA
    {"cuda", share_with_cuda},
#endif
};

int main(int argc, char** argv) {
  if (omp_get_num_devices() == 0) {
    puts("no device");
    return 77;
  }
  for (size_t index = 0; argc == 2 && index < sizeof scenes / sizeof *scenes; ++index) {
    if (strcmp(argv[1], scenes[index].name) != 0) continue;
    scenes[index].play();
    EXPECT(live_blocks(0, LANEMALLOC_PER_DEVICE) == 0);
    EXPECT(lanemalloc_heap_verify(lanemalloc_omp_heap(0, LANEMALLOC_PER_DEVICE)) == 0);
    return 0;
  }
  return 2;
}
