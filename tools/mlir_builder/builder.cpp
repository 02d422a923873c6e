#include "mlir_builder/builder.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <stdexcept>

#include "common/fs.hpp"
#include "common/user_input.hpp"
#include "mlir_builder/pipeline.hpp"
#include "toolchain/search.hpp"
#include "toolchain/target.hpp"
#include "toolchain/toolchain.hpp"

namespace lanemalloc::detail::mlir_support {
namespace {

using tools::messages;
using tools::target_kind;
using tools::toolchain;
using tools::words;

fs::path find_library(const installation& own, const char* name) {
  if (fs::exists(own.library_directory / name)) return own.library_directory / name;
  throw std::runtime_error(
      "this copy was built without MLIR; install libmlir-22-dev and llvm-22-dev, and rebuild it");
}

fs::path find_plugin(const installation& own) {
  return find_library(own, "liblanemalloc_mlir_passes.so");
}

fs::path find_allocator_source(const installation& own) {
  fs::path source = own.source_directory / "mlir/device/allocator.cpp";
  if (fs::exists(source)) return source;
  throw std::runtime_error("cannot find the allocator's source; install lanemalloc again");
}

std::string mlir_tool(const toolchain& chosen, const char* name) {
  const fs::path tool = fs::path(chosen.llvm("clang")).replace_filename(name);
  if (fs::exists(tool)) return tool;
  throw std::runtime_error(fmt::format("there is no {}; install mlir-22-tools", tool.string()));
}

fs::path variable_or(const char* name, const fs::path& otherwise) {
  const fs::path value = environment_variable(name);
  return value.empty() ? otherwise : value;
}

void check_input(const std::string& source, const std::string& output) {
  std::error_code failure;
  if (source.empty()) throw std::runtime_error("mlir needs a source file");
  if (!fs::exists(source, failure)) throw std::runtime_error("there is no file " + source);
  if (fs::is_directory(source, failure)) throw std::runtime_error(source + " is a directory");
  if (fs::equivalent(source, output, failure)) {
    throw std::runtime_error("the output would overwrite its source, " + source);
  }
}

// For `-o -`.
void pass_on(const std::string& output) { std::fwrite(output.data(), 1, output.size(), stdout); }

class steps {
 public:
  steps(const std::string& architecture, installation own)
      : own_(std::move(own)), kind_(tools::kind_of(architecture)) {
    settings_.architecture = architecture;
    settings_.allocator = tools_.path("allocator.bc");
  }

  // MLIR optimizes it with the kernels, once it has dropped what they do not call.
  void compile_allocator(const std::string& output) const {
    const words placement = kind_ == target_kind::host ? words{}
                                                       : words{"-ffreestanding", "-fno-exceptions",
                                                               "-fvisibility=default"};
    pass_on(
        tools::run(words{tools_.llvm("clang"), "-Qunused-arguments"} +
                       tools::target_options(settings_.architecture) + placement +
                       words{"-std=c++17", "-O2", "-Xclang", "-disable-llvm-passes", "-fbuiltin",
                             "-fconvergent-functions", "-isystem", own_.include_directory,
                             "-emit-llvm", "-c", find_allocator_source(own_), "-o", output},
                   "compile the allocator for " + settings_.architecture));
  }

  void lower(const std::string& source, const std::string& output) {
    if (kind_ == target_kind::nvidia) find_cuda();
    if (kind_ == target_kind::amd) find_rocm();
    pass_on(tools::run(
        {mlir_tool(tools_, "mlir-opt"), "--load-pass-plugin=" + find_plugin(own_).string(),
         "--pass-pipeline=" + lowering_pipeline(settings_), "--mlir-print-debuginfo",
         "--mlir-print-op-on-diagnostic=false", "-o", output, "--", source},
        "lower " + source));
  }

  void build_executable(const build_request& request, const std::string& output) {
    const std::string lowered = tools_.path("lowered.mlir");
    lower(request.source, lowered);
    compile_allocator(settings_.allocator);
    // A back end reports what its target cannot do with a stack dump.
    tools::run({mlir_tool(tools_, "mlir-opt"), "--pass-pipeline=" + code_pipeline(settings_),
                lowered, "--emit-bytecode", "-o", tools_.path("host.mlirbc")},
               "generate code for " + settings_.architecture, messages::first_line);
    tools::run({mlir_tool(tools_, "mlir-translate"), "--mlir-to-llvmir", tools_.path("host.mlirbc"),
                "--mlir-print-op-on-diagnostic=false", "-o", tools_.path("host.ll")},
               "translate " + request.source);

    // On CPU threads the runtime finds kernels by name.
    const words kernels =
        kind_ == target_kind::host ? words{settings_.allocator, "-rdynamic"} : words{};
    tools::run(words{tools_.llvm("clang++"), "-O2", "-Wno-override-module", "-fPIE", "-pie",
                     tools_.path("host.ll")} +
                   kernels + request.linked +
                   words{find_library(own_, "liblanemalloc_mlir.a"),
                         own_.library_directory / "liblanemalloc.a", "-static-libstdc++",
                         "-static-libgcc", "-pthread", "-ldl", "-o", output},
               "link " + output);
  }

 private:
  // MLIR takes a toolkit only if it has libdevice, and otherwise looks for the tools on PATH.
  void find_cuda() {
    const fs::path root = tools::find_cuda_toolkit().value_or("/usr/local/cuda");
    settings_.has_math_library = fs::exists(root / "nvvm/libdevice/libdevice.10.bc");
    settings_.has_ptxas = tools::find_ptxas(settings_.architecture) &&
                          (settings_.has_math_library ? tools::find_cuda_tool("fatbinary")
                                                      : tools::find_program("fatbinary"));
    if (settings_.has_math_library) settings_.toolkit = root;
  }

  // MLIR wants the linker and the device libraries where ROCm has them.
  void find_rocm() {
    settings_.toolkit = tools_.path("rocm");
    fs::create_directories(settings_.toolkit / "llvm/bin");
    fs::create_symlink(tools_.llvm("ld.lld"), settings_.toolkit / "llvm/bin/ld.lld");
    const fs::path libraries = fs::absolute(variable_or("ROCM_PATH", "/opt/rocm")) / "amdgcn";
    fs::create_directory_symlink(libraries, settings_.toolkit / "amdgcn");
    settings_.has_math_library = fs::exists(libraries / "bitcode/ocml.bc");
  }

  installation own_;
  target_kind kind_;
  toolchain tools_{tools::find_llvm("mlir")};
  pipeline_settings settings_;
};

}  // namespace

void build(const build_request& request, const installation& own) {
  const auto output_or = [&](const char* usual) {
    return request.output.empty() ? usual : request.output;
  };
  const bool is_allocator = request.product == "allocator";
  if (is_allocator && !request.source.empty()) {
    throw std::runtime_error("--emit allocator takes no source file");
  }
  const bool is_lowered = request.product == "lowered";
  const std::string output =
      is_allocator ? output_or("allocator.bc") : output_or(is_lowered ? "lowered.mlir" : "a.out");
  if (!is_allocator) check_input(request.source, output);
  for (const std::string& linked : request.linked) check_input(linked, output);

  steps made(request.architecture.empty() ? tools::own_architecture() : request.architecture, own);
  if (is_allocator) {
    made.compile_allocator(output);
  } else if (is_lowered) {
    made.lower(request.source, output);
  } else {
    made.build_executable(request, output);
  }
}

void require_toolchain(const installation& own) {
  find_plugin(own);
  mlir_tool(toolchain(tools::find_llvm("mlir")), "mlir-opt");
}

}  // namespace lanemalloc::detail::mlir_support
