// State that static destructors may still need.
#pragma once

#include <cstddef>
#include <new>

namespace lanemalloc::detail {

// This binary's one T, made on first use and never destroyed.
template <class T>
T& immortal() noexcept {
  alignas(T) static std::byte storage[sizeof(T)];
  static T* const instance = new (storage) T;
  return *instance;
}

}  // namespace lanemalloc::detail
