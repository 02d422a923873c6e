// How the C API turns exceptions into lanemalloc_last_error().
#pragma once

#include <array>
#include <exception>
#include <lanemalloc/heap.hpp>
#include <string>

#include "common/error_text.hpp"

namespace lanemalloc::detail {

// A plain array, so that recording an error cannot fail and works from exit handlers.
inline thread_local std::array<char, 2048> last_error{};

// Runs `body`, and turns what it throws into `failure` and the thread's last error.
template <class Result, class Body>
Result guarded(Result failure, Body body) noexcept {
  try {
    return body();
  } catch (const std::exception& thrown) {
    write_message(last_error, thrown);
  }
  return failure;
}

template <class T>
T* not_null(T* argument, const char* name) {
  if (argument != nullptr) return argument;
  throw lanemalloc::error(std::string("lanemalloc: ") + name + " is NULL");
}

}  // namespace lanemalloc::detail
