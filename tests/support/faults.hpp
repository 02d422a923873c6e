// What the tests of faults share, on the fake driver and on a GPU.
#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <functional>
#include <lanemalloc/heap.hpp>
#include <lanemalloc/heap_ref.hpp>

#include "support/fresh_process.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

namespace lanemalloc::test {

// Runs `body` in a child, which then calls `exit`: with 0, unless an expectation failed. A child
// that hangs is killed, and so is one whose parent has ended.
inline pid_t fork_to(const std::function<void()>& body) {
#ifdef __SANITIZE_ADDRESS__
  // A thread that is still starting may hold a lock of the sanitizer's, which a child would
  // inherit.
  usleep(100'000);
#endif
  std::fflush(nullptr);
  const pid_t child = fork();
  EXPECT_NE(child, -1);
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(30);
#ifdef __SANITIZE_ADDRESS__
  // LeakSanitizer may remark that it cannot suspend the parent's threads. That is not the program's
  // standard error, and a finding still shows in the status.
  __sanitizer_set_report_path("stdout");
#endif
  run_and_exit(body);
}

// As `waitpid` gives it, so 0 for a clean exit.
inline int status_of(pid_t child, int flags = 0) {
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, flags), child);
  return status;
}

inline bool use_once(heap_ref ref, std::size_t bytes) {
  auto* const block = static_cast<char*>(ref.malloc(bytes));
  if (block != nullptr) block[0] = block[bytes - 1] = 1;
  ref.free(block);
  return block != nullptr;
}

}  // namespace lanemalloc::test
