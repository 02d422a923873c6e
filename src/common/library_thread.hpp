// The threads that lanemalloc starts in a program.
#pragma once

#include <pthread.h>

#include <array>
#include <csignal>
#include <string_view>

namespace lanemalloc::detail {

constexpr const char* polling_thread_name = "lanemalloc-poll";
constexpr const char* ticking_thread_name = "lanemalloc-tick";
constexpr const char* task_thread_name = "lanemalloc-task";

// Returns what pthread_create does.
//
// This is not std::thread, because GCC exports the vtable that it instantiates, even for a hidden
// class, and the thread would then run the code of another copy of the library.
inline int start_library_thread(pthread_t& thread, const char* name, void* (*run)(void*),
                                void* argument) noexcept {
  // A new thread inherits its maker's mask. Blocking first leaves no moment in which it could take
  // a signal that the program meant for one of its own threads.
  sigset_t all;
  sigset_t outer;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &outer);
  const int failure = pthread_create(&thread, nullptr, run, argument);
  pthread_sigmask(SIG_SETMASK, &outer, nullptr);
  if (failure == 0) pthread_setname_np(thread, name);
  return failure;
}

// Whether the caller is a heap's service thread or task, in any copy of the library.
inline bool is_library_thread() noexcept {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  const std::string_view own = name.data();
  return own == polling_thread_name || own == task_thread_name;
}

}  // namespace lanemalloc::detail
