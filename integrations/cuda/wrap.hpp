// Defines __wrap_NAME, to which the linker's --wrap=NAME sends this binary's calls of NAME. The
// original is then __real_NAME. The list of names is in wrapped_functions.cmake.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)

// The wrapper returns `around(call)`, where `call()` calls the original. That is weak because not
// every version of CUDA has it. Where it is missing, so are calls.
#define LANEMALLOC_WRAP_WITH(around, status, name, parameters, arguments)                  \
  extern "C" __attribute__((weak, visibility("default"))) status __real_##name parameters; \
  extern "C" status __wrap_##name parameters {                                             \
    return around([&] { return __real_##name arguments; });                                \
  }

// Code built with --default-stream per-thread calls NAME_ptsz. Each source defines LANEMALLOC_WRAP.
#define LANEMALLOC_WRAP_BOTH(name, parameters, arguments) \
  LANEMALLOC_WRAP(name, parameters, arguments)            \
  LANEMALLOC_WRAP(name##_ptsz, parameters, arguments)

// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
