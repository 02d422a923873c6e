#include "info.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "common/disk_cache.hpp"
#include "common/sizes.hpp"
#include "driver/hsa/gpu.hpp"
#include "gpus.hpp"
#include "mlir_builder/builder.hpp"
#include "openmp_toolchain.hpp"
#include "toolchain/inquiry.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/search.hpp"

namespace lanemalloc::detail {
namespace {

constexpr int oldest_cuda = 12000;
constexpr int oldest_architecture = 70;
constexpr int oldest_clang = 22;
// 0 if this copy was built without nvcc.
constexpr int built_with_cuda = LANEMALLOC_CUDA_VERSION;

std::string cuda_name(int version) {
  return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
}

std::string row(std::string_view label, std::string_view text) {
  return fmt::format("{:<12}{}\n", label, text);
}

std::string describe_driver(const gpu_survey& survey) {
  if (!survey.has_driver) {
    return "none: install NVIDIA's driver, 525 or later (in a container, pass --gpus all)";
  }
  std::string text = "for " + cuda_name(survey.cuda_version);
  if (survey.cuda_version < oldest_cuda) return text + ": too old; install 525 or later";
  if (survey.failure.empty() && !survey.devices.empty()) return text;
  return fmt::format("{}, but it offers no GPU{}: check nvidia-smi and CUDA_VISIBLE_DEVICES", text,
                     survey.failure.empty() ? "" : " (" + survey.failure + ")");
}

const char* growth_verdict(bool has_virtual_memory) {
  return has_virtual_memory ? "virtual memory: the heap grows"
                            : "no virtual memory: the heap is fixed, at LANEMALLOC_LIMIT";
}

std::string describe_gpu(const gpu& device) {
  const char* verdict = growth_verdict(device.has_virtual_memory);
  if (device.architecture < oldest_architecture) verdict = "too old: lanemalloc needs sm_70";
  return fmt::format("{}, sm_{}, {}, {}", device.name, device.architecture,
                     format_size(device.bytes), verdict);
}

std::string amd_rows(const hsa::gpu_list& amd) {
  if (amd.gpus.empty()) return row("AMD GPU", "none: " + amd.failure);
  std::string rows;
  for (const hsa::gpu& each : amd.gpus) {
    rows +=
        row(fmt::format("AMD GPU {}", each.device - first_amd_device),
            fmt::format("{}, {}, {}, {}", each.product, each.architecture,
                        format_size(each.total_bytes), growth_verdict(each.has_virtual_memory)));
  }
  return rows;
}

struct compiler {
  std::string description;
  bool is_usable = false;
};

compiler describe_compiler(const std::optional<std::filesystem::path>& path, const char* label,
                           int oldest, const std::string& remedy) {
  if (!path) return {.description = "none: " + remedy};
  const std::string version = tools::version_of(*path, label);
  if (version.empty()) return {.description = path->string() + " gives no version: " + remedy};
  const std::string text = version + ", " + path->string();
  if (tools::leading_number(version) < oldest)
    return {.description = text + ", too old: " + remedy};
  return {.description = text, .is_usable = true};
}

// Empty if what it looks for is there.
template <class Find>
std::string lack_of(Find find) {
  try {
    find();
    return {};
  } catch (const std::runtime_error& failure) {
    return failure.what();
  }
}

std::string obstacle_to_relinking(const gpu_survey& survey) {
  if (survey.cuda_version / 1000 >= built_with_cuda / 1000) return {};
  return fmt::format("update the driver to one for {}, or rebuild lanemalloc with {}",
                     cuda_name(built_with_cuda / 1000 * 1000), cuda_name(survey.cuda_version));
}

// `obstacles` that are empty do not stand in the way.
std::string route(const char* name, std::initializer_list<std::string> obstacles,
                  const std::string& otherwise = "yes") {
  const auto* first = std::ranges::find_if(obstacles, [](auto& text) { return !text.empty(); });
  return fmt::format("{:<36}{}\n", name, first == obstacles.end() ? otherwise : "no: " + *first);
}

// It names the compiler, since the flags are for that one alone.
std::string openmp_route(const char* name, decltype(find_openmp_clang) find,
                         const std::string& architecture, const std::string& obstacle = {}) {
  if (!obstacle.empty()) return route(name, {obstacle});
  try {
    return route(name, {},
                 "yes, with " + find(architecture, {}).compiler.string() +
                     (architecture.starts_with("gfx") ? "; not run on AMD hardware" : ""));
  } catch (const std::runtime_error& failure) {
    return route(name, {failure.what()});
  }
}

}  // namespace

std::string machine_report() {
  const gpu_survey survey = survey_gpus();
  const compiler nvcc =
      describe_compiler(tools::find_cuda_tool("nvcc"), "release ", oldest_cuda / 1000,
                        "install the CUDA toolkit, 12.0 or later");
  const auto clangs = tools::find_compilers("clang++");
  const compiler clang =
      describe_compiler(clangs.empty() ? std::nullopt : std::optional(clangs[0]), "clang version ",
                        oldest_clang, fmt::format("install clang {} or later", oldest_clang));
  const std::string cache = cache_directory();

  std::string report =
      row("lanemalloc", fmt::format("{}, built with {}", LANEMALLOC_VERSION,
                                    built_with_cuda == 0 ? "no nvcc" : cuda_name(built_with_cuda)));
  report += row("driver", describe_driver(survey));
  for (std::size_t ordinal = 0; ordinal < survey.devices.size(); ++ordinal) {
    report += row(fmt::format("GPU {}", ordinal), describe_gpu(survey.devices[ordinal]));
  }
  const hsa::gpu_list amd = hsa::survey();
  report += amd_rows(amd);
  report += row("nvcc", nvcc.description) + row("clang", clang.description);
  report += row("cache", cache.empty() ? "none: set LANEMALLOC_CACHE to a directory" : cache);

  const bool has_gpu = survey.cuda_version >= oldest_cuda &&
                       std::ranges::any_of(survey.devices, [](const gpu& device) {
                         return device.architecture >= oldest_architecture;
                       });
  const std::string gpu_obstacle = has_gpu ? "" : "it needs a GPU and its driver";
  const std::string nvcc_obstacle = nvcc.is_usable ? "" : "it needs the CUDA toolkit";
  const std::string fault = lack_of(find_override_library);
  report += "\n" + route("a heap on the CPU", {}) + route("a heap on the GPU", {gpu_obstacle});
  const char* const untried = "it should; not run on AMD hardware";
  report +=
      route("a heap on an AMD GPU", {amd.gpus.empty() ? "it needs one, and ROCm" : ""}, untried);
  report += route("lanemalloc flags --for hip", {lack_of(find_hip_library)}, untried);
  report += route("lanemalloc flags --for nvcc", {fault, nvcc_obstacle});
  report += route("lanemalloc flags --for clang-cuda",
                  {fault, nvcc_obstacle, clang.is_usable ? "" : "it needs clang"});
  report += openmp_route("lanemalloc flags --for openmp", find_openmp_clang, "sm_90");
  report += openmp_route("  with --arch host", find_openmp_clang, "host");
  report += openmp_route("  with --arch gfx942", find_openmp_clang, "gfx942");
  report += openmp_route("lanemalloc flags --for openmp-gcc", find_openmp_gcc, "sm_90", fault);
  report += openmp_route("lanemalloc flags --for openacc-gcc", find_openmp_gcc, "sm_90", fault);
  report += route("lanemalloc mlir",
                  {lack_of([] { mlir_support::require_toolchain(find_installation()); })});
  return report + route("lanemalloc run, load_module", {lack_of(find_preload_library), gpu_obstacle,
                                                        obstacle_to_relinking(survey)});
}

}  // namespace lanemalloc::detail
