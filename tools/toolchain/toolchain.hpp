// Runs the tools of a build, and has a place for their files.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace lanemalloc::detail::tools {

// A command line, or a part of one.
struct words : std::vector<std::string> {
  using vector::vector;
};

inline words operator+(words first, const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// What becomes of a tool's messages: all go to standard error, or one line into the exception.
enum class messages : unsigned char { all, first_line };

// Returns the command's standard output, or throws. `task` completes "cannot ...".
std::string run(const words& command, const std::string& task, messages shown = messages::all);

// The path of NVIDIA's assembler, if there is one that knows the architecture.
std::optional<std::string> find_ptxas(const std::string& architecture);

// Members throw if a tool is missing or fails.
class toolchain {
 public:
  explicit toolchain(std::filesystem::path llvm_directory);
  toolchain(const toolchain&) = delete;
  toolchain& operator=(const toolchain&) = delete;
  ~toolchain();

  // The path of a tool from the same LLVM as clang.
  [[nodiscard]] std::string llvm(const char* name) const;

  // Files in a directory that goes with the toolchain.
  [[nodiscard]] std::string path(const std::string& name) const { return scratch_ / name; }
  [[nodiscard]] std::string read(const std::string& name) const;
  void write(const std::string& name, const std::string& contents) const;

 private:
  std::filesystem::path llvm_directory_;
  std::filesystem::path scratch_;
};

}  // namespace lanemalloc::detail::tools
