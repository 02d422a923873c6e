// The lanemalloc command.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "common/error_text.hpp"
#include "flags.hpp"
#include "heap_options.hpp"
#include "info.hpp"
#include "mlir_command.hpp"
#include "program_commands.hpp"
#include "report/command.hpp"
#include "run.hpp"

namespace lanemalloc::detail {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

void add_flags_command(CLI::App& app, flags_request& request) {
  CLI::App* command = app.add_subcommand(
      "flags", "Print the compiler options that replace malloc and new in device code");
  command
      ->add_option("--for", request.toolchain,
                   "The toolchain: nvcc, clang-cuda, hip, openmp, openmp-gcc or openacc-gcc")
      ->capture_default_str();
  command->add_option("--arch", request.architecture, "Also choose the GPU, such as sm_90");
  command->add_option("--compiler", request.compiler,
                      "For OpenMP and OpenACC: the compiler that the options are for");
  command->add_flag("--inline", request.is_inline,
                    "Compile the allocator into each kernel: faster calls, more registers");
  command->add_flag("--cflags", request.is_for_compiling, "Only the options for compiling");
  command->add_flag("--libs", request.is_for_linking, "Only the options for linking");
  command->footer(
      "Example: nvcc app.cu $(lanemalloc flags) -o app\n"
      "For AMD GPUs: --for hip --arch gfx942 (not run on AMD hardware)");
  command->callback([&request] { fmt::print("{}\n", compiler_flags(request)); });
}

void add_run_command(CLI::App& app, std::map<std::string, std::string>& options,
                     const std::span<char* const>& program) {
  CLI::App* command =
      app.add_subcommand("run", "Run a program that was built without lanemalloc on its heap");
  add_heap_options(*command, options);
  command->footer(
      "The program and its arguments follow the options.\n"
      "Example: lanemalloc run --limit 4GiB --stats=heap.json -- ./app input.txt");
  command->callback([&] {
    if (program.empty()) throw CLI::RequiredError("A program to run");
    run_program(options, program);
  });
}

void add_info_command(CLI::App& app) {
  app.add_subcommand("info", "Report the devices and toolchains, and what works on this machine")
      ->callback([] { fmt::print("{}", machine_report()); });
}

// After their own options, `run` and `exec` take a program and its arguments, which no parser may
// touch. Takes those off the end of the command line.
std::span<char* const> split_off_program(const CLI::App& app, std::span<char* const>& line) {
  const auto is_at = [&](std::size_t at, std::string_view word) {
    return at < line.size() && line[at] == word;
  };
  if (!is_at(1, "run") && !is_at(1, "exec")) return {};
  const CLI::App* command = app.get_subcommand(line[1]);
  std::size_t own = 2;
  while (own < line.size() && line[own][0] == '-' && !is_at(own, "--")) {
    const CLI::Option* known = command->get_option_no_throw(line[own++]);
    const bool takes_value = known != nullptr && known->get_items_expected_min() > 0;
    if (takes_value && own < line.size() && !is_at(own, "--")) ++own;
  }
  const std::span<char* const> program = line.subspan(is_at(own, "--") ? own + 1 : own);
  line = line.first(own);
  return program;
}

int run(int argc, char** argv) {
  CLI::App app("malloc for GPU code that needs no heap size", "lanemalloc");
  app.set_version_flag("--version", "lanemalloc " LANEMALLOC_VERSION);
  flags_request flags;
  add_flags_command(app, flags);
  std::span<char* const> program;
  program_commands programs(app, program);
  std::map<std::string, std::string> run_options;
  add_run_command(app, run_options, program);
  reporting::add_report_command(app);
  add_mlir_command(app);
  add_info_command(app);
  app.require_subcommand(0, 1);

  try {
    std::span<char* const> line(argv, argc);
    program = split_off_program(app, line);
    app.parse(static_cast<int>(line.size()), argv);
    // Checked here because CLI11 would give the same message for a misspelt command.
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& misuse) {
    fmt::print(stderr, "lanemalloc: {}; see lanemalloc --help\n", misuse.what());
    return usage_status;
  }
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
  return programs.status();
}

}  // namespace
}  // namespace lanemalloc::detail

int main(int argc, char** argv) {
  try {
    return lanemalloc::detail::run(argc, argv);
  } catch (const lanemalloc::detail::cannot_run& failure) {
    std::fprintf(stderr, "lanemalloc: %s\n", failure.what());
    return failure.status;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "lanemalloc: %s\n", lanemalloc::detail::without_prefix(failure.what()));
    return lanemalloc::detail::failure_status;
  }
}
