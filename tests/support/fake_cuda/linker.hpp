// The fake driver's linker and libraries. Linking joins its inputs as text, so a test can see in
// what was loaded what went into it:
//
//     [type option=value ...]bytes[type option=value ...]bytes
//
// An input that holds "nonsense" does not compile. One that holds ".maxnreg 24" links only with
// inputs that are held to 24 registers.
#pragma once

#include <string>

namespace fake_cuda {

// What the next link gives in place of the above.
void set_next_link_output(const std::string& bytes);
[[nodiscard]] int completed_links();

// Where a module or library was loaded from: its bytes, or its path.
[[nodiscard]] const char* source_of(const void* code);
// The allocator's variable, in the code's instance in the current context.
[[nodiscard]] void* handle_in(void* code);

}  // namespace fake_cuda
