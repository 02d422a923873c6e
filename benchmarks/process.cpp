#include "process.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace bench {
namespace {

template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

// Takes the place of one of a child's output streams. Unlike a pipe, it never fills.
class captured_stream {
 public:
  captured_stream() : file_(checked(memfd_create("captured", MFD_CLOEXEC), "memfd_create")) {}
  captured_stream(const captured_stream&) = delete;
  captured_stream& operator=(const captured_stream&) = delete;
  ~captured_stream() { close(file_); }

  bool replace(int descriptor) const { return dup2(file_, descriptor) >= 0; }

  std::string read() const {
    std::string text(checked(lseek(file_, 0, SEEK_END), "lseek"), '\0');
    text.resize(checked(pread(file_, text.data(), text.size(), 0), "pread"));
    return text;
  }

 private:
  int file_;
};

}  // namespace

process_result run_process(const std::filesystem::path& program, const std::string& argument,
                           const std::map<std::string, std::string>& variables, unsigned seconds) {
  const captured_stream output;
  const captured_stream errors;
  const pid_t child = checked(fork(), "fork");
  if (child == 0) {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    // An alarm outlives exec, so the child ends on time even if this process is killed first.
    std::signal(SIGALRM, SIG_DFL);
    alarm(seconds);
    if (output.replace(STDOUT_FILENO) && errors.replace(STDERR_FILENO)) {
      execl(program.c_str(), program.c_str(), argument.c_str(), nullptr);
    }
    std::perror(program.c_str());
    _exit(127);
  }

  int status = 0;
  checked(waitpid(child, &status, 0), "waitpid");
  return {.timed_out = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM,
          .status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          .output = output.read(),
          .errors = errors.read()};
}

}  // namespace bench
