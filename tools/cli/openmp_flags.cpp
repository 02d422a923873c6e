#include "openmp_flags.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>

#include "cli/gcc_archive.hpp"
#include "common/disk_cache.hpp"
#include "common/fs.hpp"
#include "openmp_toolchain.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/target.hpp"

namespace lanemalloc::detail {
namespace {

using openmp::directives;
using tools::words;

std::string digest_of(const std::string& inputs) { return digest().with(inputs).hex(); }

fs::path cached(const std::string& name, const disk_cache::maker& make) {
  return disk_cache(cache_directory(), "openmp").file_named(name, make);
}

std::string text_of_headers(const fs::path& include_directory) {
  const fs::recursive_directory_iterator entries(include_directory / "lanemalloc");
  std::ostringstream text;
  for (const fs::path& path : std::set<fs::path>(begin(entries), end(entries))) {
    if (fs::is_regular_file(path) && !fs::is_empty(path)) text << std::ifstream(path).rdbuf();
  }
  return text.str();
}

// `header` is one of include/lanemalloc/openmp.
fs::path compiled(const openmp_toolchain& chosen, const words& language, const char* header) {
  const fs::path headers = find_installation().include_directory;
  const words command = words{chosen.compiler} + chosen.offloading + language +
                        words{"-O2",
                              "-fPIC",
                              "-w",
                              "-c",
                              "-I" + headers.string(),
                              headers / "lanemalloc/openmp" / header};
  std::string inputs = chosen.version + text_of_headers(headers);
  for (const std::string& word : command) inputs += '\0' + word;
  return cached(digest_of(inputs) + ".o", [&](const fs::path& object) {
    tools::run(command + words{"-o", object}, "compile the allocator with " + command.front());
  });
}

// For handover.h.
std::string own_image(tools::target_kind kind) {
  const char* name = kind == tools::target_kind::amd ? "AMD" : "NVIDIA";
  if (kind == tools::target_kind::host) name = "CPU";
  return fmt::format("-DLANEMALLOC_OMP_OWN_IMAGE=LANEMALLOC_OMP_{}_IMAGE", name);
}

// A program in C needs the C++ runtime named.
words host_flags(const fs::path& object, const std::string& wrapped) {
  const installation found = find_installation();
  return {"-I" + found.include_directory.string(),
          "-Xlinker",
          object,
          "-L" + found.library_directory.string(),
          "-llanemalloc_openmp",
          "-llanemalloc",
          "-lstdc++",
          "-lm",
          "-ldl",
          "-pthread",
          "-Wl," + wrapped};
}

// GCC repeats these options for each object that was compiled with them, so they name a library and
// not an object. Its nvptx linker sorts libraries by name, and takes a function from the first or
// the last, by its version. So ours has two names, one on each side of the C library's.
words gcc_allocator_flags(directives model) {
  const std::string archive = openmp::gcc_archive(model);
  if (archive.empty()) {
    throw std::runtime_error(
        "this copy was built without nvcc, which compiles the allocator for GCC; rebuild it with "
        "nvcc on the PATH");
  }
  const std::string option = "-foffload-options=nvptx-none=";
  words flags;
  fs::path file;
  for (const char* side : {"a", "z"}) {
    const std::string name = fmt::format("{}_lanemalloc_{}", side, digest_of(archive));
    file = cached("lib" + name + ".a", [&](const fs::path& partial) {
      if (!(std::ofstream(partial) << archive << std::flush)) {
        throw std::runtime_error("cannot write " + partial.string());
      }
    });
    flags.push_back(fmt::format("{}-l{}", option, name));
  }
  return words{option + "-L" + file.parent_path().string()} + flags;
}

struct gcc_route {
  directives model;
  const char* option;
  const char* handover;
  const char* wrapped;
};

words gcc_flags(const flags_request& request, const gcc_route& route) {
  openmp_toolchain chosen =
      find_openmp_gcc(request.architecture.value_or("sm_75"), request.compiler);
  chosen.offloading.insert(chosen.offloading.begin(), route.option);
  const words allocator = gcc_allocator_flags(route.model);
  const fs::path object =
      compiled(chosen, {"-xc", own_image(tools::target_kind::nvidia)}, route.handover);
  // As for clang. The device's code is optimised by a compiler of its own.
  const words checks_new{"-fcheck-new", "-foffload-options=-fcheck-new"};
  return chosen.offloading + checks_new + allocator + host_flags(object, route.wrapped) +
         chosen.linking;
}

}  // namespace

words openmp_clang_flags(const flags_request& request) {
  const std::string architecture =
      request.architecture ? *request.architecture : tools::own_architecture();
  const openmp_toolchain chosen = find_openmp_clang(architecture, request.compiler);
  const tools::target_kind kind = tools::kind_of(architecture);
  // Outside its CUDA mode, clang would move the allocator's own variables to the heap.
  const fs::path object = compiled(
      chosen, {"-xc++", "-std=c++17", "-fopenmp-cuda-mode", own_image(kind)}, "clang_device.hpp");

  words own{fmt::format("-DLANEMALLOC_OPENMP_CLANG={}", chosen.major), "-include",
            "lanemalloc/openmp/clang_check.h"};
  // `new` returns null in a target region, and clang would delete the program's test for that.
  own.emplace_back("-fcheck-new");
  // The heaps keep OpenMP's runtime loaded, and that aborts in a library that is loaded again.
  own.emplace_back("-Wl,-z,nodelete");
  std::string wrapped = "--wrap=__tgt_target_kernel";
  if (kind == tools::target_kind::nvidia) {
    // Whatever the program's own options, the link has to inline `malloc` and `free`, and so to
    // optimise: see clang_device.hpp. ptxas then takes no debugging information but line numbers.
    own = own + words{"-Xarch_device", "-gline-directives-only"};
    if (chosen.major <= 20) {
      // A kernel of 1,024 threads has 64 registers, and cannot call a function that takes more.
      // Later versions pass no option on to ptxas.
      own = own + words{"-Wl,--opt-level=O2", "-Xcuda-ptxas", "--device-function-maxrregcount=64"};
      // See integrations/openmp/cubin_registration.cpp.
      wrapped += ",--wrap=__tgt_register_lib";
    } else {
      own.emplace_back("-Wl,--device-compiler=-O2");
    }
  }
  // clang warns of linker options under -c.
  return words{"--start-no-unused-arguments"} + chosen.offloading + own +
         host_flags(object, wrapped) + chosen.linking + words{"--end-no-unused-arguments"};
}

words openmp_gcc_flags(const flags_request& request) {
  return gcc_flags(request, {.model = directives::openmp,
                             .option = "-fopenmp",
                             .handover = "handover.h",
                             .wrapped = "--wrap=GOMP_target_ext,--wrap=omp_pause_resource,"
                                        "--wrap=omp_pause_resource_all,--wrap=omp_pause_resource_,"
                                        "--wrap=omp_pause_resource_all_"});
}

words openacc_gcc_flags(const flags_request& request) {
  return gcc_flags(request, {.model = directives::openacc,
                             .option = "-fopenacc",
                             .handover = "acc_handover.h",
                             .wrapped = "--wrap=GOACC_parallel_keyed,--wrap=acc_shutdown,"
                                        "--wrap=acc_shutdown_h_"});
}

}  // namespace lanemalloc::detail
