// Output. The host formats it and puts the lines together, in one host call for each call here.
#include <lanemalloc/program.h>

#include <cstdio>
#include <cstring>
#include <lanemalloc/rpc/conversation.hpp>

#include "conversion.hpp"
#include "runtime.hpp"

namespace program = lanemalloc::detail::standalone;

struct __lanemalloc_file {  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
  program::text_target target;
};

namespace lanemalloc::detail::standalone {
namespace {

using conversation = rpc::conversation<platform>;

FILE output_file{text_target::output};
FILE error_file{text_target::error};

void send_header(conversation& talk, text_target target, bool is_format, bool flushes) {
  const text_header header{lanemalloc_thread_rank(), target, is_format, flushes};
  talk.send(&header, sizeof header);
}

int receive_length(conversation& talk) {
  int length = EOF;
  talk.receive(&length, sizeof length);
  return length;
}

LANEMALLOC_OUTLINE bool put(const FILE* file, const void* text, size_t bytes,
                            bool ends_line = false, bool flushes = false) {
  conversation talk(started.server, text_opcode);
  send_header(talk, file->target, false, flushes);
  talk.send(text, bytes);
  talk.send("\n", ends_line ? 1 : 0);
  return receive_length(talk) >= 0;
}

// Walks a format, and takes from the arguments what each conversion needs.
class argument_walk {
 public:
  argument_walk(const char* format, va_list arguments) : rest_(format) {
    va_copy(arguments_, arguments);
  }
  argument_walk(const argument_walk&) = delete;
  argument_walk& operator=(const argument_walk&) = delete;
  ~argument_walk() { va_end(arguments_); }

  // Sends the next conversion's argument. A lane that has none left sends nothing, and returns
  // false.
  bool send_next(conversation& talk) {
    format_argument argument{};
    const char* string = nullptr;
    const bool has_more = take_next(argument, string);
    talk.send(&argument, has_more ? sizeof argument : 0);
    talk.send(string, string == nullptr ? 0 : argument.bits);
    return has_more;
  }

 private:
  bool take_next(format_argument& argument, const char*& string) {
    while (*rest_ != '\0' && *rest_ != '%') ++rest_;
    if (*rest_ == '\0') return false;
    const conversion next(rest_);
    rest_ = next.kind() == value_kind::unsupported ? "" : next.end();
    if (next.kind() == value_kind::unsupported) return false;

    argument.width = number(next.width());
    argument.precision = number(next.precision());
    if (next.kind() != value_kind::string) {
      argument.bits = bits(next.kind());
      return true;
    }
    string = va_arg(arguments_, const char*);
    const size_t most = argument.precision < 0 ? ~size_t{0} : argument.precision;
    argument.bits = string == nullptr ? format_argument::null_string : strnlen(string, most);
    return true;
  }

  i32 number(i32 given) {
    return given == conversion::from_argument ? va_arg(arguments_, int) : given;
  }

  u64 bits(value_kind kind) {
    if (kind == value_kind::none) return 0;
    if (kind == value_kind::narrow_integer) return va_arg(arguments_, u32);
    if (kind == value_kind::wide_integer) return va_arg(arguments_, u64);
    if (kind == value_kind::pointer) return reinterpret_cast<u64>(va_arg(arguments_, void*));
    if (kind == value_kind::real) return __builtin_bit_cast(u64, va_arg(arguments_, double));
    return __builtin_bit_cast(u64, static_cast<double>(va_arg(arguments_, long double)));
  }

  const char* rest_;
  va_list arguments_;
};

// Only a text for the caller uses `buffer`.
LANEMALLOC_OUTLINE int print(text_target target, char* buffer, size_t capacity, const char* format,
                             va_list arguments) {
  conversation talk(started.server, text_opcode);
  send_header(talk, target, true, false);
  talk.send(format, strlen(format) + 1);
  argument_walk walk(format, arguments);
  while (talk.lanes().any(walk.send_next(talk))) {
  }
  const int length = receive_length(talk);
  const size_t kept = capacity == 0 || length < 0 ? 0 : min_of<size_t>(length, capacity - 1);
  talk.receive(buffer, kept);
  if (capacity != 0) buffer[kept] = '\0';
  return length;
}

}  // namespace
}  // namespace lanemalloc::detail::standalone

FILE* const stdout = &program::output_file;
FILE* const stderr = &program::error_file;

LANEMALLOC_LIBC int vfprintf(FILE* file, const char* format, va_list arguments) {
  return program::print(file->target, nullptr, 0, format, arguments);
}
LANEMALLOC_LIBC int vsnprintf(char* buffer, size_t capacity, const char* format,
                              va_list arguments) {
  return program::print(program::text_target::caller, buffer, capacity, format, arguments);
}
LANEMALLOC_LIBC int vsprintf(char* buffer, const char* format, va_list arguments) {
  return vsnprintf(buffer, ~size_t{0}, format, arguments);
}
// CUDA's driver claims this name in PTX, so stdio.h gives the symbol another.
LANEMALLOC_LIBC int vprintf(const char* format, va_list arguments) {
  return vfprintf(stdout, format, arguments);
}

#define LANEMALLOC_PASS_ON(function, ...)              \
  va_list arguments;                                   \
  va_start(arguments, format);                         \
  const int length = function(__VA_ARGS__, arguments); \
  va_end(arguments);                                   \
  return length

// NOLINTBEGIN(modernize-avoid-variadic-functions): C's own
LANEMALLOC_LIBC int printf(const char* format, ...) {
  LANEMALLOC_PASS_ON(vfprintf, stdout, format);
}
LANEMALLOC_LIBC int fprintf(FILE* file, const char* format, ...) {
  LANEMALLOC_PASS_ON(vfprintf, file, format);
}
LANEMALLOC_LIBC int sprintf(char* buffer, const char* format, ...) {
  LANEMALLOC_PASS_ON(vsprintf, buffer, format);
}
LANEMALLOC_LIBC int snprintf(char* buffer, size_t capacity, const char* format, ...) {
  LANEMALLOC_PASS_ON(vsnprintf, buffer, capacity, format);
}
// NOLINTEND(modernize-avoid-variadic-functions)

LANEMALLOC_LIBC int puts(const char* text) {
  return program::put(stdout, text, strlen(text), true) ? 1 : EOF;
}
LANEMALLOC_LIBC int fputs(const char* text, FILE* file) {
  return program::put(file, text, strlen(text)) ? 1 : EOF;
}
LANEMALLOC_LIBC int fputc(int letter, FILE* file) {
  const auto byte = static_cast<unsigned char>(letter);
  return program::put(file, &byte, 1) ? byte : EOF;
}
LANEMALLOC_LIBC int putc(int letter, FILE* file) { return fputc(letter, file); }
LANEMALLOC_LIBC int putchar(int letter) { return fputc(letter, stdout); }

LANEMALLOC_LIBC size_t fwrite(const void* items, size_t each, size_t count, FILE* file) {
  return each != 0 && program::put(file, items, each * count) ? count : 0;
}

LANEMALLOC_LIBC int fflush(FILE* file) {
  const auto flush = [](const FILE* one) { return program::put(one, nullptr, 0, false, true); };
  const bool is_flushed = file == nullptr ? flush(stdout) && flush(stderr) : flush(file);
  return is_flushed ? 0 : EOF;
}
