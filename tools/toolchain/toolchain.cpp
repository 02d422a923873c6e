#include "toolchain/toolchain.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "common/fs.hpp"
#include "toolchain/search.hpp"

namespace lanemalloc::detail::tools {
namespace {

fs::path make_scratch_directory() {
  std::string name = fs::temp_directory_path() / "lanemalloc-cc-XXXXXX";
  if (mkdtemp(name.data()) != nullptr) return name;
  throw std::runtime_error(fmt::format("cannot make {}: {}", name, std::strerror(errno)));
}

}  // namespace

toolchain::toolchain(fs::path llvm_directory)
    : llvm_directory_(std::move(llvm_directory)), scratch_(make_scratch_directory()) {}

toolchain::~toolchain() {
  std::error_code ignored;
  fs::remove_all(scratch_, ignored);
}

std::string toolchain::llvm(const char* name) const {
  if (const auto tool = find_program(llvm_directory_ / name)) return *tool;
  throw std::runtime_error(fmt::format("there is no {} in {}; install {}", name,
                                       llvm_directory_.string(),
                                       name == std::string("ld.lld") ? "lld-22" : "llvm-22"));
}

std::optional<std::string> toolchain::ptxas(const std::string& architecture) const {
  const auto found = find_program("ptxas");
  if (!found) return std::nullopt;
  const std::string help = run({*found, "--help"}, "ask ptxas for its architectures");
  if (help.find("'" + architecture + "'") == std::string::npos) return std::nullopt;
  return *found;
}

std::string toolchain::run(const words& command, const std::string& task, messages shown) const {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const auto redirect = [&](int stream, const char* name) {
    posix_spawn_file_actions_addopen(&actions, stream, path(name).c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
  };
  redirect(STDOUT_FILENO, "output");
  if (shown == messages::first_line) redirect(STDERR_FILENO, "errors");
  pid_t child = 0;
  const int failure =
      posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw std::runtime_error(fmt::format("cannot run {}: {}", command[0], std::strerror(failure)));
  }
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status == 0) return read("output");
  const std::string reason = shown == messages::all ? "" : ": " + read("errors");
  throw std::runtime_error("cannot " + task + reason.substr(0, reason.find('\n')));
}

std::string toolchain::read(const std::string& name) const {
  std::ostringstream contents;
  contents << std::ifstream(path(name), std::ios::binary).rdbuf();
  return contents.str();
}

void toolchain::write(const std::string& name, const std::string& contents) const {
  if (!(std::ofstream(path(name), std::ios::binary) << contents << std::flush)) {
    throw std::runtime_error(fmt::format("cannot write {}: {}", path(name), std::strerror(errno)));
  }
}

}  // namespace lanemalloc::detail::tools
