// What a program's runtime and its loader agree on.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/rpc/call_protocol.hpp>

namespace lanemalloc::detail::standalone {

// It takes the address of a `program_start`, and a `phase`. There is only one, because NVIDIA's
// assembler compiles the whole program anew for each.
constexpr const char* entry_name = "lanemalloc_enter";

enum class phase : u32 {
  begin,  // one thread: constructors
  main,   // the grid
  end,    // one thread: exit, with main's status
};

// In the device's memory, as is all that it points to.
struct program_start {
  void* heap;
  void* server;
  char** arguments;
  char** environment;
  u64 argument_count;
};

// The message is a `text_header` and then the text. The reply is the length of the result as an
// int, or -1 if it cannot be formatted, and then the result if that goes to the caller.
constexpr u32 text_opcode = rpc::first_loader_opcode;

enum class text_target : unsigned char { output, error, caller };

struct text_header {
  u64 thread;
  text_target target;
  bool is_format;  // the text ends with a zero, and a `format_argument` follows for each conversion
  bool flushes;    // the thread's unfinished line is to be written too
};

}  // namespace lanemalloc::detail::standalone
