#include "toolchain/target.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <lanemalloc/heap.hpp>
#include <stdexcept>

#include "driver/launcher.hpp"

namespace lanemalloc::detail::tools {
namespace {

// Such as 90, or 0 if it is not an NVIDIA GPU's name.
long nvidia_number(const std::string& architecture) {
  if (!architecture.starts_with("sm_")) return 0;
  char* end = nullptr;
  const long number = std::strtol(architecture.c_str() + 3, &end, 10);
  const std::string_view suffix = end;
  return suffix.empty() || suffix == "a" || suffix == "f" ? number : 0;
}

// Old versions of PTX suit the most drivers: 8.0 came with CUDA 12.0, 8.8 with 12.9, 9.0 with 13.
const char* ptx_version(long number) {
  if (number == 88 || number == 110) return "90";
  return number <= 90 ? "80" : "88";
}

}  // namespace

bool is_amd_architecture(std::string_view name) {
  const bool has_generation = (name.starts_with("gfx9") && name.size() == 6) ||
                              (name.starts_with("gfx1") && name.size() == 7);
  return has_generation && name.find_first_not_of("0123456789abcdef", 3) == std::string_view::npos;
}

target_kind kind_of(const std::string& architecture) {
  if (architecture == "host") return target_kind::host;
  if (nvidia_number(architecture) >= 70) return target_kind::nvidia;
  if (is_amd_architecture(architecture)) return target_kind::amd;
  throw std::runtime_error(fmt::format(
      "--arch takes host, or a GPU from sm_70 or gfx900 on, such as sm_90 or gfx942; not '{}'",
      architecture));
}

words target_options(const std::string& architecture) {
  const target_kind kind = kind_of(architecture);
  if (kind == target_kind::host) return {"-fPIC"};
  if (kind == target_kind::amd) {
    // ROCm loads version 6 only from 6.3 on. A call through a pointer is given the most registers
    // that any function has of each kind, so a second kind would rule out 1,024 threads a block.
    return {"--target=amdgcn-amd-amdhsa",
            "-mcpu=" + architecture,
            "-nogpulib",
            "-mcode-object-version=5",
            "-Xclang",
            "-default-function-attr",
            "-Xclang",
            "amdgpu-agpr-alloc=0"};
  }
  return {"--target=nvptx64-nvidia-cuda", "-march=" + architecture, "--cuda-path=/nonexistent",
          fmt::format("--cuda-feature=+ptx{}", ptx_version(nvidia_number(architecture)))};
}

std::string own_architecture() {
  for (const auto first_gpu : {cuda_architecture, hsa_architecture}) {
    try {
      return first_gpu();
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): there is none of this maker
    }
  }
  throw std::runtime_error("there is no GPU to build for; give --arch sm_90 or --arch host");
}

}  // namespace lanemalloc::detail::tools
