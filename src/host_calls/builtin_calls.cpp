#include "host_calls/builtin_calls.hpp"

#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <system_error>

#include "heap/exit_status.hpp"

namespace lanemalloc::detail {
namespace {

using rpc::builtin;

template <class Signature, class Function>
void add(call_dispatcher& calls, builtin opcode, Function function) {
  calls.set_handler(static_cast<u32>(opcode), rpc::typed_handler<Signature>::around(function));
}

void add_writer(call_dispatcher& calls, builtin opcode, std::FILE* stream) {
  calls.set_handler(static_cast<u32>(opcode), [stream](host_request& request) {
    std::string text;
    request.for_each_lane([&](unsigned lane) { text += request.received(lane); });
    write_through(stream, text);
  });
}

}  // namespace

void add_builtin_calls(call_dispatcher& calls, device_arena& memory,
                       std::optional<ending>& requested) {
  calls.set_handler(static_cast<u32>(builtin::nothing), [](host_request&) {});
  add_writer(calls, builtin::write_output, stdout);
  add_writer(calls, builtin::write_error, stderr);

  for (const builtin opcode : {builtin::exit, builtin::abort}) {
    add<void(int)>(calls, opcode, [&requested, opcode](int status) {
      if (!requested) requested = {.aborts = opcode == builtin::abort, .status = status};
    });
  }

  add<device_address(std::size_t)>(calls, builtin::malloc,
                                   [&memory](std::size_t bytes) { return memory.allocate(bytes); });
  add<void(device_address)>(calls, builtin::free, [&memory](device_address block) {
    if (block != 0 && !memory.free(block)) {
      throw std::invalid_argument("host_ref::free was given no live block of host_ref::malloc");
    }
  });
}

void write_through(std::FILE* stream, std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stream) != text.size() || std::fflush(stream) != 0) {
    throw std::system_error(
        errno, std::generic_category(),
        stream == stdout ? "cannot write to standard output" : "cannot write to standard error");
  }
}

void end_process(ending how) noexcept {
  // Flushing every stream would wait for a thread that is reading standard input.
  std::fflush(ftrylockfile(stdin) == 0 ? nullptr : stdout);
  if (how.aborts) std::fputs("lanemalloc: the device called abort\n", stderr);
  std::fflush(stderr);
  if (how.aborts) std::abort();
  std::quick_exit(final_status(how.status));
}

}  // namespace lanemalloc::detail
