// The command lines of `lanemalloc cc` and `lanemalloc exec`.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <array>
#include <map>
#include <span>
#include <string>

#include "cc/compiler.hpp"
#include "common/decimal_option.hpp"
#include "common/sizes.hpp"
#include "heap_options.hpp"
#include "standalone/host/loader.hpp"
#include "toolchain/installation.hpp"

namespace lanemalloc::detail {

class program_commands {
 public:
  // `image` is to hold exec's image and its arguments by the time that `app` parses the rest.
  program_commands(CLI::App& app, const std::span<char* const>& image) : image_(&image) {
    add_exec(*app.add_subcommand("exec", "Run a program that cc has built"));
    add_cc(*app.add_subcommand("cc", "Build a C or C++ program whose main runs on the GPU"));
  }
  program_commands(const program_commands&) = delete;
  program_commands& operator=(const program_commands&) = delete;

  // The program's, if one has run.
  [[nodiscard]] int status() const { return status_; }

 private:
  void add_cc(CLI::App& command) {
    command.add_option(
        "--arch", build_.architecture,
        "A GPU, such as sm_90 or gfx942 (not run on AMD hardware), or host for CPU threads; "
        "default: this machine's GPU");
    command.add_option("-o", build_.output, "The image")->capture_default_str();
    command.allow_extras()->footer(
        "Other words are sources, and options for clang.\n"
        "Example: lanemalloc cc prog.cpp -Wall --arch sm_90 -o prog.img");
    command.callback([&] {
      build_.words = command.remaining();
      standalone::build_program(build_, find_installation());
    });
  }

  // The limits are CUDA's on every target, so that a program meets them in its tests too.
  void add_exec(CLI::App& command) {
    add_sizes(command, "blocks", "grid", exec_.grid.blocks, {0x7fff'ffff, 65'535, 65'535});
    add_sizes(command, "threads", "block", exec_.grid.threads, {1024, 1024, 64});
    command.add_option("--stack", stack_, "The stack of each thread on a GPU")
        ->type_name("SIZE")
        ->capture_default_str();
    command.add_option("--handlers", exec_.handler_libraries, "A library that serves host calls")
        ->type_name("FILE")
        ->allow_extra_args(false);
    add_heap_options(command, heap_options_);
    command.footer(
        "The image and its arguments follow the options.\n"
        "Example: lanemalloc exec --blocks 132 --threads 256 prog.img input");
    command.callback([this] { run_exec(); });
  }

  static void add_sizes(CLI::App& command, const char* name, const char* whole,
                        std::array<unsigned, 3>& sizes, const std::array<unsigned, 3>& limits) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::string flag = fmt::format("--{}-{}", name, "xyz"[axis]);
      command
          .add_option(axis == 0 ? fmt::format("--{},{}", name, flag) : flag, sizes[axis],
                      fmt::format("The {} of a {} along {}", name, whole, "xyz"[axis]))
          ->transform(decimal())
          ->check(CLI::Range(1U, limits[axis]).description(""))
          ->capture_default_str();
    }
  }

  void run_exec() {
    if (image_->empty()) throw CLI::RequiredError("An image");
    exec_.arguments.assign(image_->begin(), image_->end());
    const auto [x, y, z] = exec_.grid.threads;
    if (x * y * z > most_block_threads) {
      throw CLI::ValidationError(
          fmt::format("a block has at most {} threads, not {}", most_block_threads, x * y * z));
    }
    const auto stack = parse_size(stack_);
    if (!stack || stack->bytes == 0) {
      throw CLI::ValidationError(fmt::format("--stack takes a size such as 32K, not '{}'", stack_));
    }
    exec_.stack_bytes = stack->bytes;
    for (const auto& [name, value] : heap_options_) exec_.heap_options.set(name, value);
    status_ = standalone::run_program(exec_);
  }

  const std::span<char* const>* image_;
  standalone::build_request build_;
  standalone::exec_request exec_;
  std::string stack_ = "8KiB";
  std::map<std::string, std::string> heap_options_;
  int status_ = 0;
};

}  // namespace lanemalloc::detail
