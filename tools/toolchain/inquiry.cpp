#include "toolchain/inquiry.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "common/fs.hpp"

namespace lanemalloc::detail::tools {
namespace {

constexpr int patience_ms = 5000;
constexpr std::size_t longest_output = 1024;

std::string read_briefly(int from) {
  std::string text;
  std::array<char, longest_output> buffer{};
  pollfd waited{.fd = from, .events = POLLIN, .revents = 0};
  while (text.size() < longest_output && poll(&waited, 1, patience_ms) == 1) {
    const ssize_t got = read(from, buffer.data(), buffer.size());
    if (got <= 0) break;
    text.append(buffer.data(), static_cast<std::size_t>(got));
  }
  return text;
}

std::string output_of(std::string program, std::string flag) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  const std::array<char*, 3> argv{program.data(), flag.data(), nullptr};
  pid_t child = 0;
  const bool started = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string text = read_briefly(ends[0]);
  close(ends[0]);
  if (started) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
  return text;
}

}  // namespace

std::string version_of(const fs::path& program, const std::string& label) {
  const std::string output = output_of(program, "--version");
  const std::size_t found = output.find(label);
  if (found == std::string::npos) return {};
  const std::string rest = output.substr(found + label.size());
  return rest.substr(0, rest.find_first_not_of("0123456789."));
}

std::string first_line_of(const fs::path& program, const std::string& option) {
  const std::string output = output_of(program, option);
  return output.substr(0, output.find('\n'));
}

int leading_number(const std::string& text) {
  return static_cast<int>(std::strtol(text.c_str(), nullptr, 10));
}

}  // namespace lanemalloc::detail::tools
