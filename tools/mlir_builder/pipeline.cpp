#include "mlir_builder/pipeline.hpp"

#include <fmt/format.h>

#include "toolchain/target.hpp"

namespace lanemalloc::detail::mlir_support {
namespace {

using tools::target_kind;

// Such as "+ptx80": the version that the allocator is compiled for.
std::string ptx_feature(const std::string& architecture) {
  for (const std::string& option : tools::target_options(architecture)) {
    if (option.starts_with("--cuda-feature=")) return option.substr(option.find('=') + 1);
  }
  return {};
}

struct vendor_passes {
  std::string conversion;
  std::string target;
  std::string finishing_options;
};

vendor_passes passes_for(const pipeline_settings& settings) {
  const std::string& chip = settings.architecture;
  const target_kind kind = tools::kind_of(chip);
  if (kind == target_kind::host) return {"convert-gpu-to-nvvm", "nvvm-attach-target", "cpu"};
  if (kind == target_kind::nvidia) {
    return {
        "convert-gpu-to-nvvm",
        fmt::format("nvvm-attach-target{{chip={} features={}}}", chip, ptx_feature(chip)),
        fmt::format("provided=vprintf,__assertfail{}", settings.has_math_library ? ",__nv_" : "")};
  }
  // The wave's size and the code object's version are clang's, for the allocator.
  return {fmt::format("convert-gpu-to-rocdl{{chipset={}}}", chip),
          fmt::format("rocdl-attach-target{{chip={} abi=500 wave64={}}}", chip,
                      chip.starts_with("gfx9")),
          settings.has_math_library ? "provided=__ocml_" : ""};
}

}  // namespace

std::string lowering_pipeline(const pipeline_settings& settings) {
  const vendor_passes vendor = passes_for(settings);
  // Loops come first: they show which memrefs escape, and bring allocas of their own.
  return fmt::format(
      "builtin.module(gpu-kernel-outlining,symbol-dce,lanemalloc-prepare-program,"
      "convert-linalg-to-loops,convert-vector-to-scf,lanemalloc-lower-allocations,"
      "expand-realloc,expand-strided-metadata,lower-affine,convert-scf-to-cf,"
      "gpu.module({},reconcile-unrealized-casts),{},"
      "convert-vector-to-llvm,gpu-to-llvm,reconcile-unrealized-casts,"
      "lanemalloc-finish-program{{{}}})",
      vendor.conversion, vendor.target, vendor.finishing_options);
}

std::string code_pipeline(const pipeline_settings& settings) {
  // A fat binary has machine code and PTX. With PTX alone, the driver does the rest.
  const char* format = settings.has_ptxas ? "fatbin" : "isa";
  if (tools::kind_of(settings.architecture) == target_kind::amd) format = "bin";
  const std::string toolkit =
      settings.toolkit.empty() ? "" : fmt::format(" toolkit=\"{}\"", settings.toolkit.string());
  return fmt::format("builtin.module(gpu-module-to-binary{{format={} l=\"{}\"{}}})", format,
                     settings.allocator.string(), toolkit);
}

}  // namespace lanemalloc::detail::mlir_support
