#include "flags.hpp"

#include <fmt/format.h>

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

// The options of one toolchain, each part a line.
struct flag_set {
  std::string compiling;
  std::string linking;
};

// Spelt so that g++ takes them too.
flag_set drop_in_flags(const flags_request& request) {
  return {.compiling = fmt::format("{}-I{} -include lanemalloc/override/drop_in.hpp",
                                   request.is_inline ? "-DLANEMALLOC_INLINE_DROP_IN " : "",
                                   as_one_word(find_installation().include_directory)),
          .linking = "-L" + as_one_word(find_override_library().parent_path()) +
                     " -llanemalloc_cuda -llanemalloc -Xlinker --undefined=lanemalloc_drop_in"};
}

flag_set nvcc_flags(const flags_request& request) {
  const std::string architecture = architecture_flag(request, "-arch=");
  flag_set flags = drop_in_flags(request);
  flags.compiling.insert(0, architecture);
  return flags;
}

// `new` returns null on a GPU, and without -fcheck-new clang deletes the program's test for that.

// For hipcc, amdclang++ and clang++. --hip-link adds HIP's runtime even to a link of objects alone.
flag_set hip_flags(const flags_request& request) {
  if (request.architecture && !tools::is_amd_architecture(*request.architecture)) {
    throw std::runtime_error(fmt::format(
        "with --for hip, --arch takes a name such as gfx942, not '{}'", *request.architecture));
  }
  return {.compiling = fmt::format(
              "{}-fcheck-new -I{} -include lanemalloc/override/clang.hpp",
              request.architecture ? "--offload-arch=" + *request.architecture + " " : "",
              as_one_word(find_installation().include_directory)),
          .linking = fmt::format(
              "-L{} -llanemalloc_hip -llanemalloc -Wl,{} --hip-link -ldl -pthread",
              as_one_word(find_hip_library().parent_path()), LANEMALLOC_HIP_WRAP_OPTIONS)};
}

// Unlike nvcc, clang links no CUDA runtime by itself. Left alone, its inline allocator takes too
// many registers for 1,024 threads a block, and ptxas has no limit for a function that is not also
// one for every kernel without launch bounds.
flag_set clang_cuda_flags(const flags_request& request) {
  const std::string architecture = architecture_flag(request, "--offload-arch=");
  const auto toolkit = tools::find_cuda_libraries();
  const flag_set common = drop_in_flags(request);
  return {.compiling = fmt::format("{}-fcheck-new {}{}", architecture, common.compiling,
                                   request.is_inline ? " -Xcuda-ptxas --maxrregcount=64" : ""),
          .linking = fmt::format("{} {}-lcudart_static -ldl -lrt -pthread", common.linking,
                                 toolkit ? "-L" + as_one_word(*toolkit) + " " : "")};
}

// clang warns of options that a step does not use.
std::string chosen_parts(const flag_set& flags, const flags_request& request, bool is_for_clang) {
  if (request.is_for_linking && !request.is_for_compiling) return flags.linking;
  const bool is_whole = request.is_for_linking == request.is_for_compiling;
  const std::string line = is_whole ? flags.compiling + ' ' + flags.linking : flags.compiling;
  return is_for_clang ? "--start-no-unused-arguments " + line + " --end-no-unused-arguments" : line;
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
  const bool has_directives = request.toolchain == "openmp" || request.toolchain == "openmp-gcc" ||
                              request.toolchain == "openacc-gcc";
  if (has_directives && (request.is_inline || request.is_for_compiling || request.is_for_linking)) {
    throw std::runtime_error("--inline, --cflags and --libs are not for OpenMP or OpenACC");
  }
  if (request.toolchain == "openmp") return as_one_line(openmp_clang_flags(request));
  if (request.toolchain == "openmp-gcc") return as_one_line(openmp_gcc_flags(request));
  if (request.toolchain == "openacc-gcc") return as_one_line(openacc_gcc_flags(request));
  if (request.compiler) {
    throw std::runtime_error("--compiler is only for openmp, openmp-gcc and openacc-gcc");
  }
  if (request.toolchain == "nvcc") return chosen_parts(nvcc_flags(request), request, false);
  if (request.toolchain == "clang-cuda")
    return chosen_parts(clang_cuda_flags(request), request, true);
  if (request.toolchain == "hip") return chosen_parts(hip_flags(request), request, true);
  throw std::runtime_error(
      fmt::format("there are no flags for '{}'; --for takes nvcc, clang-cuda, hip, openmp, "
                  "openmp-gcc or openacc-gcc",
                  request.toolchain));
}

}  // namespace lanemalloc::detail
