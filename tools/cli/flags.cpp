#include "flags.hpp"

#include <fmt/core.h>

#include <regex>
#include <stdexcept>

#include "openmp_flags.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/search.hpp"
#include "toolchain/target.hpp"

namespace lanemalloc::detail {
namespace {

// A shell splits the output of $(...) at white space and expands its wildcards, and quotes in it do
// not help. nvcc splits its options at commas.
std::string as_one_word(const std::filesystem::path& path) {
  std::string word = path.string();
  if (word.find_first_of(" \t\n,*?[") != std::string::npos) {
    throw std::runtime_error(fmt::format(
        "the path '{}' would not survive $(lanemalloc flags); move lanemalloc to a path with no "
        "white space, comma or wildcard, or use the CMake package",
        word));
  }
  return word;
}

// `option` is how the compiler spells it.
std::string architecture_flag(const flags_request& request, const char* option) {
  if (!request.architecture) return "";
  if (!std::regex_match(*request.architecture, std::regex("sm_[0-9]{2,3}[af]?"))) {
    throw std::runtime_error(
        fmt::format("--arch takes a name such as sm_90, not '{}'", *request.architecture));
  }
  return option + *request.architecture + " ";
}

std::string library_flags() {
  return "-L" + as_one_word(find_override_library().parent_path()) +
         " -llanemalloc_override -llanemalloc";
}

std::string nvcc_flags(const flags_request& request) {
  const std::string architecture = architecture_flag(request, "-arch=");
  const installation found = find_installation();
  return fmt::format("{}-I{} --pre-include=lanemalloc/override/nvcc.hpp {} -Xlinker={}",
                     architecture, as_one_word(found.include_directory), library_flags(),
                     LANEMALLOC_WRAP_OPTIONS);
}

// `new` returns null on a GPU, and without -fcheck-new clang deletes the program's test for that.

// For hipcc, amdclang++ and clang++. --hip-link adds HIP's runtime even to a link of objects alone.
std::string hip_flags(const flags_request& request) {
  if (request.architecture && !tools::is_amd_architecture(*request.architecture)) {
    throw std::runtime_error(fmt::format(
        "with --for hip, --arch takes a name such as gfx942, not '{}'", *request.architecture));
  }
  return fmt::format(
      "--start-no-unused-arguments {}-fcheck-new -I{} -include lanemalloc/override/clang.hpp -L{} "
      "-llanemalloc_hip -llanemalloc -Wl,{} --hip-link -ldl -pthread --end-no-unused-arguments",
      request.architecture ? "--offload-arch=" + *request.architecture + " " : "",
      as_one_word(find_installation().include_directory),
      as_one_word(find_hip_library().parent_path()), LANEMALLOC_HIP_WRAP_OPTIONS);
}

// Unlike nvcc, clang links no CUDA runtime by itself, and warns of linker options under -c.
// Left alone, its build of the allocator takes too many registers for 1,024 threads a block, and
// ptxas has no limit for a function that is not also one for every kernel without launch bounds.
std::string clang_cuda_flags(const flags_request& request) {
  const std::string architecture = architecture_flag(request, "--offload-arch=");
  const installation found = find_installation();
  const auto toolkit = tools::find_cuda_libraries();
  return fmt::format(
      "--start-no-unused-arguments {}-fcheck-new -I{} -include lanemalloc/override/clang.hpp {} "
      "-Wl,{} "
      "-Xcuda-ptxas --maxrregcount=64 {}-lcudart_static -ldl -lrt -pthread "
      "--end-no-unused-arguments",
      architecture, as_one_word(found.include_directory), library_flags(), LANEMALLOC_WRAP_OPTIONS,
      toolkit ? "-L" + as_one_word(*toolkit) + " " : "");
}

// An option may have commas of its own, but not in the path that ends it.
std::string as_one_line(const tools::words& options) {
  std::string line;
  for (const std::string& option : options) {
    const std::size_t path = option.find('/');
    if (path != std::string::npos) as_one_word(option.substr(path));
    line += (line.empty() ? "" : " ") + option;
  }
  return line;
}

}  // namespace

std::string compiler_flags(const flags_request& request) {
  if (request.toolchain == "openmp") return as_one_line(openmp_clang_flags(request));
  if (request.toolchain == "openmp-gcc") return as_one_line(openmp_gcc_flags(request));
  if (request.compiler) throw std::runtime_error("--compiler is only for openmp and openmp-gcc");
  if (request.toolchain == "nvcc") return nvcc_flags(request);
  if (request.toolchain == "clang-cuda") return clang_cuda_flags(request);
  if (request.toolchain == "hip") return hip_flags(request);
  throw std::runtime_error(fmt::format(
      "there are no flags for '{}'; --for takes nvcc, clang-cuda, hip, openmp or openmp-gcc",
      request.toolchain));
}

}  // namespace lanemalloc::detail
