// The command line of `lanemalloc mlir`.
#pragma once

#include <CLI/CLI.hpp>
#include <memory>

#include "mlir_builder/builder.hpp"
#include "toolchain/installation.hpp"

namespace lanemalloc::detail {

inline void add_mlir_command(CLI::App& app) {
  const auto request = std::make_shared<mlir_support::build_request>();
  CLI::App* command =
      app.add_subcommand("mlir", "Build an MLIR program, whose kernels may allocate");
  command->add_option("source", request->source, "The program, which defines @main");
  command->add_option("linked", request->linked, "Objects and libraries that its host code calls");
  command->add_option(
      "--arch", request->architecture,
      "A GPU, such as sm_90 or gfx942 (not run on AMD hardware), or host for CPU threads; "
      "default: this machine's GPU");
  command->add_option("--emit", request->product, "What to write")
      ->check(CLI::IsMember({"executable", "lowered", "allocator"}))
      ->capture_default_str();
  command->add_option("-o", request->output, "Default: a.out, lowered.mlir or allocator.bc");
  command->footer("Example: lanemalloc mlir prog.mlir --arch sm_90 -o prog");
  command->callback([request] { mlir_support::build(*request, find_installation()); });
}

}  // namespace lanemalloc::detail
