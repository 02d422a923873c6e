// The source of the samples here: see ./make.
#include <cstdio>

#ifdef IDLE
extern "C" __global__ void kernel(int* value) { printf("malloc %d\n", *value); }
#else
extern "C" __global__ void kernel(void** block) {
  free(*block);
  *block = malloc(100);
}
#endif
