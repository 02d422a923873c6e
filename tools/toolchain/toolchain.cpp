#include "toolchain/toolchain.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <utility>

#include "common/fs.hpp"
#include "common/process.hpp"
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

std::optional<std::string> find_ptxas(const std::string& architecture) {
  const auto found = find_cuda_tool("ptxas");
  if (!found) return std::nullopt;
  const std::string help = run({*found, "--help"}, "ask ptxas for its architectures");
  if (help.find("'" + architecture + "'") == std::string::npos) return std::nullopt;
  return *found;
}

std::string run(const words& command, const std::string& task, messages shown) {
  process_result ended = run_process(command, {.shows_errors = shown == messages::all});
  if (ended.status == 0) return std::move(ended.output);
  const std::string reason = shown == messages::all ? "" : ": " + ended.errors;
  throw std::runtime_error("cannot " + task + reason.substr(0, reason.find('\n')));
}

std::string toolchain::read(const std::string& name) const {
  return read_file(path(name).c_str()).value_or("");
}

void toolchain::write(const std::string& name, const std::string& contents) const {
  if (!(std::ofstream(path(name), std::ios::binary) << contents << std::flush)) {
    throw std::runtime_error(fmt::format("cannot write {}: {}", path(name), std::strerror(errno)));
  }
}

}  // namespace lanemalloc::detail::tools
