// An ELF note that points to a variable, and a walk over the loaded binaries that have one.
#pragma once

#include <functional>

// The note holds the distance to `variable`, a hidden extern "C" name, so it needs no relocation.
// Its fields: the sizes of the name and of the payload, the type, the name, the payload.
#define LANEMALLOC_BINARY_NOTE(type, variable) LANEMALLOC_EXPANDED_NOTE(type, variable)
#define LANEMALLOC_EXPANDED_NOTE(type, variable)      \
  asm(".pushsection .note.lanemalloc, \"a\", %note\n" \
      ".balign 4\n"                                   \
      ".long 11, 4, " #type                           \
      "\n"                                            \
      ".asciz \"lanemalloc\"\n"                       \
      ".balign 4\n"                                   \
      ".long " #variable                              \
      " - .\n"                                        \
      ".popsection")

namespace lanemalloc::detail {

// Runs `action` while no binary can be added or removed and no other thread is in one of these two
// functions. `action` may call them, but not dlopen or dlclose, whose lock ranks above this one.
void with_binaries_locked(const std::function<void()>& action);

// Calls `visit` under the same lock, in load order. `path` is empty for the program.
void for_each_noted_binary(unsigned note_type,
                           const std::function<void(const char* path, void* variable)>& visit);

}  // namespace lanemalloc::detail
