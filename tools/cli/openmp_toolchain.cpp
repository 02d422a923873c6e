#include "openmp_toolchain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "common/fs.hpp"
#include "toolchain/inquiry.hpp"
#include "toolchain/search.hpp"
#include "toolchain/target.hpp"

namespace lanemalloc::detail {
namespace {

using tools::first_line_of;
using tools::leading_number;
using tools::target_kind;
using tools::words;

constexpr int oldest_openmp_clang = 19;
constexpr int oldest_openmp_gcc = 12;
constexpr const char* clang_packages = "clang-19, clang-tools-19 and libomp-19-dev";

// What follows a compiler's name in a message.
struct lack : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Examine>
openmp_toolchain first_complete(const char* name, const std::optional<std::string>& named,
                                const char* remedy, Examine examine) {
  const std::vector<fs::path> candidates = tools::find_compilers(name, named);
  if (candidates.empty()) {
    throw std::runtime_error(
        fmt::format("there is no {}; install {}", named.value_or(name), remedy));
  }
  std::string first_failure;
  for (const fs::path& compiler : candidates) {
    try {
      return examine(compiler);
    } catch (const lack& missing) {
      if (first_failure.empty()) first_failure = compiler.string() + " " + missing.what();
    }
  }
  throw std::runtime_error(first_failure);
}

class clang_parts {
 public:
  explicit clang_parts(const fs::path& compiler)
      : prefix_(fs::canonical(compiler).parent_path().parent_path()) {
    found_.compiler = compiler;
    found_.version = tools::version_of(compiler, "clang version ");
    found_.major = leading_number(found_.version);
    found_.offloading = {"-fopenmp"};
    if (found_.major < oldest_openmp_clang) {
      throw lack(
          fmt::format("is not clang {} or later; install {}", oldest_openmp_clang, clang_packages));
    }
    require_program("clang-linker-wrapper", "clang-tools-{}");
    triple_ = first_line_of(compiler, "-dumpmachine");
    const bool is_apart = found_.major >= 20;
    require_library("libomp.so", "libomp-{}-dev");
    require_library("libomptarget.so", is_apart ? "liboffload-{}-dev" : "libomp-{}-dev");
  }

  openmp_toolchain for_target(const std::string& architecture) && {
    const target_kind kind = tools::kind_of(architecture);
    if (kind == target_kind::host) {
      found_.offloading.push_back("-fopenmp-targets=" + triple_);
      return std::move(found_);
    }
    // The allocator is bound to its callers before there is machine code.
    found_.offloading.push_back("--offload-arch=" + architecture);
    found_.offloading.emplace_back("-foffload-lto");
    if (kind == target_kind::nvidia) {
      require_device_runtime("nvptx64-nvidia-cuda");
      add_cuda();
    } else {
      const bool is_by_triple = require_device_runtime("amdgcn-amd-amdhsa");
      require_program("ld.lld", "lld-{}");
      add_rocm(is_by_triple);
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] lack lack_of(const std::string& part, const char* package) const {
    return lack(fmt::format("has no {}; install {}", part,
                            fmt::format(fmt::runtime(package), found_.major)));
  }

  void require_program(const char* name, const char* package) const {
    if (!fs::exists(prefix_ / "bin" / name)) throw lack_of(name, package);
  }

  [[nodiscard]] std::optional<fs::path> find_library(const char* name,
                                                     const std::string& triple) const {
    std::vector<fs::path> directories = tools::directories_in("LIBRARY_PATH");
    directories.insert(directories.begin(), {prefix_ / "lib" / triple, prefix_ / "lib"});
    return tools::find_file(directories, name);
  }

  // Distributions do not always tell the dynamic linker where these are.
  void require_library(const char* name, const char* package) {
    const std::optional<fs::path> library = find_library(name, triple_);
    if (!library) throw lack_of(name, package);
    const std::string option = "-Wl,-rpath," + library->parent_path().string();
    if (std::ranges::count(found_.linking, option) == 0) found_.linking.push_back(option);
  }

  // Returns whether it is in the later form, an archive for each triple.
  bool require_device_runtime(const std::string& triple) {
    if (found_.major <= 20 && find_library("libomptarget.devicertl.a", triple_)) return false;
    if (const auto library = find_library("libompdevice.a", triple); library && found_.major > 20) {
      found_.linking.emplace_back("-Xoffload-linker");
      found_.linking.push_back("-L" + library->parent_path().string());
      return true;
    }
    throw lack(fmt::format(
        "has no OpenMP runtime for {}; install {}, or build LLVM's openmp runtime for that "
        "target and add its directory to LIBRARY_PATH",
        triple, clang_packages));
  }

  void add_cuda() {
    const std::optional<fs::path> toolkit = tools::find_cuda_toolkit();
    if (!toolkit)
      throw lack("needs NVIDIA's assembler; install the CUDA toolkit, or set CUDA_HOME");
    found_.offloading.push_back("--cuda-path=" + toolkit->string());
    found_.offloading.emplace_back("-Wno-unknown-cuda-version");
  }

  // ROCm's device libraries serve only mathematical functions. Without them clang also leaves out
  // its own runtime.
  void add_rocm(bool is_by_triple) {
    // Later ones default to a version that ROCm loads only from 6.3 on.
    if (found_.major > 19) found_.offloading.emplace_back("-mcode-object-version=5");
    std::vector<fs::path> roots = tools::directories_in("ROCM_PATH");
    roots.emplace_back("/opt/rocm");
    if (tools::find_file(roots, "amdgcn/bitcode/ocml.bc")) return;
    found_.offloading.emplace_back("-nogpulib");
    if (is_by_triple) found_.linking.emplace_back("-Xoffload-linker");
    found_.linking.emplace_back(is_by_triple ? "-lompdevice" : "-lomptarget.devicertl");
  }

  fs::path prefix_;
  std::string triple_;
  openmp_toolchain found_;
};

// Distributions keep the GPU's libraries among the compiler's files, and GCC's own installation has
// them under its prefix.
bool has_device_libgfortran(const fs::path& compiler, const fs::path& helper) {
  const fs::path own = first_line_of(compiler, "-print-file-name=accel/nvptx-none/libgfortran.a");
  if (own.is_absolute() && fs::exists(own)) return true;
  for (fs::path above = helper.parent_path(); above.has_relative_path();
       above = above.parent_path()) {
    if (fs::exists(above / "nvptx-none/lib/libgfortran.a")) return true;
  }
  return false;
}

// GCC makes PTX, which the driver compiles for any later GPU. Version 12 knows nothing after sm_80.
openmp_toolchain examine_gcc(const fs::path& compiler, const std::string& architecture) {
  const std::string version = first_line_of(compiler, "-dumpfullversion");
  const int major = leading_number(version);
  if (major < oldest_openmp_gcc) {
    throw lack(fmt::format("is not GCC {0} or later; install g++-{0} and gcc-{0}-offload-nvptx",
                           oldest_openmp_gcc));
  }
  const fs::path helper = first_line_of(compiler, "-print-prog-name=accel/nvptx-none/mkoffload");
  if (!helper.is_absolute() || !fs::exists(helper)) {
    throw lack(
        fmt::format("has no compiler for NVIDIA's GPUs; install gcc-{}-offload-nvptx", major));
  }
  const int wanted = leading_number(architecture.substr(3));
  const int known = wanted >= 80 ? 80 : wanted / 5 * 5;
  // The GPU's compiler refuses the hardening that some distributions turn on, and warns of
  // visibility attributes.
  const std::string options = "-foffload-options=nvptx-none=";
  words linking{options + "-latomic", options + "-lm", options + "-Wno-attributes"};
  // gfortran does not link it for the GPU, though every `allocate` calls it to report a failure.
  if (has_device_libgfortran(compiler, helper))
    linking.insert(linking.begin(), options + "-lgfortran");
  return {.compiler = compiler,
          .version = version,
          .major = major,
          .offloading = {"-foffload=nvptx-none", fmt::format("{}-misa=sm_{}", options, known),
                         options + "-fcf-protection=none", options + "-fno-stack-protector"},
          .linking = linking};
}

}  // namespace

openmp_toolchain find_openmp_clang(const std::string& architecture,
                                   const std::optional<std::string>& named) {
  (void)tools::kind_of(architecture);
  return first_complete("clang++", named, clang_packages, [&](const fs::path& compiler) {
    return clang_parts(compiler).for_target(architecture);
  });
}

openmp_toolchain find_openmp_gcc(const std::string& architecture,
                                 const std::optional<std::string>& named) {
  if (tools::kind_of(architecture) != target_kind::nvidia) {
    throw std::runtime_error(fmt::format(
        "the route for GCC takes an NVIDIA GPU; for {} use clang and --for openmp", architecture));
  }
  return first_complete("g++", named, "g++ and gcc-offload-nvptx", [&](const fs::path& compiler) {
    return examine_gcc(compiler, architecture);
  });
}

}  // namespace lanemalloc::detail
