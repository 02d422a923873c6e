/* Prints what the C library does. The runtime must print the same as the system's does. */
#include <limits.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-*,clang-analyzer-*): it goes to the edges on purpose */

static void say(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vprintf(format, arguments);
  va_end(arguments);
  printf(" -> %d\n", length);
}

static void formats(void) {
  const char unterminated[3] = {'a', 'b', 'c'};
  say("");
  say("100%% %c%c %5c|%-3c|", 'o', 'k', 'x', 'y');
  say("%d %i %u %x %X %o", INT_MIN, -7, UINT_MAX, 0xbeefU, 0xbeefU, 8U);
  say("%hhd %hhu %hd %hu", 200, 300, 40000, 70000);
  say("%ld %llu %zu %td %jd %#lx", LONG_MIN, ULLONG_MAX, SIZE_MAX, (ptrdiff_t)-1, INTMAX_MAX, 255L);
  say("%+d|% d|%05d|%-5d|%.3d|%.0d|%#o|%*d|%*d|", 1, 2, 3, 4, 5, 0, 8U, 4, 6, -4, 7);
  say("%f %.2f %e %G %a %10.3lf %Lf %.*f %.*f", 1.5, 2.0 / 3, 1e-300, 1e20, 0.75, -3.14159, 2.5L, 1,
      0.25, -1, 0.25);
  say("%f %f %.0f", 1e308 * 10, -0.0, 1e100);
  say("%s|%8s|%-8s|%.2s|%.*s|%s|", "one", "two", "three", "four", 3, unterminated, "");
  say("%p %p", (void*)0x1234, NULL);
  say("%d %s %f %s %c %ld %d %d %d %d %d %d %f", 1, "a", 2.0, "b", 'c', 3L, 4, 5, 6, 7, 8, 9, 10.0);

  char text[1000];
  memset(text, 'z', sizeof text);
  text[sizeof text - 1] = '\0';
  say("%s%300d", text, 1);
  for (size_t room = 0; room < 200; room = (room * 3) + 1) {
    const int length = snprintf(text, room, "%150d|", 12);
    printf("%d [%s]\n", length, text);
  }
  say("%d", sprintf(text, "%s-%d", "id", 5));
  puts(text);
  fputs("no newline", stdout);
  say("%d %d", putchar(0x141), 0);
  say("%d", fputc('b', stdout));
  say("%zu", fwrite("a\0bcde", 2, 3, stdout));
  say("%d %d", fflush(stdout), fflush(NULL));
}

static int sign(int number) { return (number > 0) - (number < 0); }
static long place(const void* found, const char* text) {
  return found == NULL ? -1 : (const char*)found - text;
}

static void strings(void) {
  const char* const texts[] = {"", "a", "ab", "abc", "abd", "b\xff", "b\x01", "cabcab"};
  for (size_t pair = 0; pair < 64; ++pair) {
    const char* const a = texts[pair / 8];
    const char* const b = texts[pair % 8];
    printf("%zu %zu %d %d %d %zu %zu %ld %ld %ld %ld\n", strlen(a), strnlen(a, 2),
           sign(strcmp(a, b)), sign(strncmp(a, b, 2)), sign(memcmp(a, b, 1)), strspn(a, b),
           strcspn(a, b), place(strstr(a, b), a), place(strchr(a, *b), a), place(strrchr(a, *b), a),
           place(memchr(a, *b, strlen(a)), a));
  }

  _Alignas(16) char bytes[64];
  for (int move = 0; move < 100; ++move) {
    for (int at = 0; at < 63; ++at) bytes[at] = (char)('0' + at);
    memmove(bytes + (move / 10), bytes + (move % 10), 3 + (move % 29));
    memset(bytes + 33 + (move % 9), '_', move % 21);
    memcpy(bytes + 48, bytes + (move % 9), move % 15);
    printf("%.63s\n", bytes);
  }
  strncat(strcat(strcpy(bytes, "ab"), "cd"), "efg", 2);
  strncpy(bytes + 8, "xy", 5);
  fwrite(bytes, 1, 16, stdout);
  char* const copies[] = {strdup(bytes), strndup(bytes, 3)};
  printf("%s %s\n", copies[0], copies[1]);
  free(copies[0]);
  free(copies[1]);
}

static void numbers(void) {
  const char* const texts[] = {"",
                               " \t-12x",
                               "+0x1fG",
                               "0x",
                               "017",
                               "zZ",
                               "-",
                               "9223372036854775808",
                               "-9223372036854775808",
                               "-99999999999999999999"};
  const int bases[] = {0, 10, 16, 36};
  for (size_t pair = 0; pair < 40; ++pair) {
    const char* const text = texts[pair / 4];
    char* end = NULL;
    const long number = strtol(text, &end, bases[pair % 4]);
    printf("%ld %td %llu\n", number, end - text, strtoull(text, NULL, bases[pair % 4]));
  }
  printf("%d %ld %lld %d %ld\n", atoi("-42"), atol("7 8"), atoll("x"), abs(-3), labs(LONG_MIN + 1));
}

static void memory(void) {
  int* block = calloc(1000, sizeof(int));
  block[999] = 5;
  block = realloc(block, 100 << 20);
  printf("%d %d\n", block[0], block[999]);
  free(block);
  free(NULL);

  void* aligned = aligned_alloc(4096, 4096);
  printf("%d\n", (int)((uintptr_t)aligned % 4096));
  free(aligned);
  printf("%d\n", posix_memalign(&aligned, 24, 8));
  printf("%d\n", posix_memalign(&aligned, 256, 8));
  printf("%d\n", (int)((uintptr_t)aligned % 256));
  free(aligned);
  volatile size_t too_much = SIZE_MAX / 2;
  printf("%d %d\n", malloc(too_much) == NULL, calloc(too_much, 4) == NULL);
}

/* NOLINTEND(bugprone-*,clang-analyzer-*) */

int main(void) {
  formats();
  strings();
  numbers();
  memory();
}
