/* Prints the words that a launch brings to GCC's runtime, for which it stands in as a shared
 * library. */
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

/* NOLINTNEXTLINE(readability-identifier-naming): the name is GCC's */
void GOACC_parallel_keyed(int flags, void (*region)(void*), size_t count, void** addresses,
                          const size_t* sizes, const unsigned short* kinds, ...) {
  (void)sizes;
  va_list list;
  va_start(list, kinds);
  printf("%d %zu", flags, count);
  /* No operand in openacc.c is 0. */
  for (unsigned word = va_arg(list, unsigned); word != 0; word = va_arg(list, unsigned)) {
    printf(" %x", word);
  }
  va_end(list);
  puts("");
  region((void*)addresses);
}
