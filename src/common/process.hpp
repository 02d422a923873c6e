// Runs another program to its end.
#pragma once

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>
#include <system_error>
#include <vector>

#include "common/file.hpp"

namespace lanemalloc::detail {

struct process_options {
  bool shows_errors = false;  // its standard error is ours, and is not captured
  unsigned seconds = 0;       // it is killed after this long, unless that is 0
  rlim_t file_bytes = 0;      // and if it writes more than this to any file or stream
};

struct process_result {
  bool timed_out = false;
  int status = 0;  // as a shell gives it: 127 if it could not start, and 128 + n for signal n
  std::string output;
  std::string errors;
};

// `command[0]` is a path. The streams go to files in memory, which unlike pipes never fill.
inline process_result run_process(std::vector<std::string> command, process_options how = {}) {
  std::vector<char*> words(command.size() + 1);
  for (std::size_t at = 0; at < command.size(); ++at) words[at] = command[at].data();
  const file output(memfd_create("output", MFD_CLOEXEC));
  const file errors(memfd_create("errors", MFD_CLOEXEC));
  const pid_t child = output.descriptor() < 0 || errors.descriptor() < 0 ? -1 : fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), command[0]);
  if (child == 0) {
    // An alarm outlives exec, so the child ends on time even if this process is killed first.
    std::signal(SIGALRM, SIG_DFL);
    alarm(how.seconds);
    const rlimit most{how.file_bytes, how.file_bytes};
    if (how.file_bytes != 0) setrlimit(RLIMIT_FSIZE, &most);
    dup2(output.descriptor(), STDOUT_FILENO);
    if (!how.shows_errors) dup2(errors.descriptor(), STDERR_FILENO);
    execv(words[0], words.data());
    std::perror(words[0]);
    _exit(127);
  }
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return {.timed_out = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM,
          .status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          .output = output.contents().value_or(""),
          .errors = errors.contents().value_or("")};
}

}  // namespace lanemalloc::detail
