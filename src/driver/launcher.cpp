#include "driver/launcher.hpp"

#include <cstdlib>
#include <lanemalloc/heap.hpp>

#include "driver/cuda/api.hpp"
#include "driver/hsa/gpu.hpp"

namespace lanemalloc::detail {
namespace {

// PTX runs on later GPUs too, but with the suffix `a` on no other, and with `f` only in its family.
int nvidia_gpu_for(const std::string& architecture) {
  const std::string name = cuda_architecture();
  const int present = cuda::architecture_of(0);
  const long wanted =
      architecture.starts_with("sm_") ? std::strtol(&architecture[3], nullptr, 10) : 0;
  if (wanted != 0 && wanted <= present && (!architecture.ends_with('a') || wanted == present) &&
      (!architecture.ends_with('f') || wanted / 10 == present / 10)) {
    return 0;
  }
  throw error("lanemalloc: the image is for " + architecture + ", but the GPU is " + name +
              "; build it with --arch " + name);
}

// A desktop often has a small integrated GPU beside the one that the image is for.
int amd_gpu_for(const std::string& architecture) {
  for (const hsa::gpu& each : hsa::survey().gpus) {
    if (each.architecture == architecture) return each.device;
  }
  return first_amd_device;
}

std::unique_ptr<launcher> launcher_for(const std::string& architecture) {
  if (architecture == "host") return open_host_launcher();
  return architecture.starts_with("gfx") ? open_hsa_launcher(amd_gpu_for(architecture))
                                         : open_cuda_launcher(nvidia_gpu_for(architecture));
}

}  // namespace

loaded_program::loaded_program(const program_code& built, std::size_t stack_bytes)
    : device(launcher_for(built.architecture)) {
  device->set_stack(stack_bytes);
  code = device->load(built);
}

std::string cuda_architecture() {
  cuda::start(0);
  return "sm_" + std::to_string(cuda::architecture_of(0));
}

std::string hsa_architecture() { return hsa::open_gpu(first_amd_device).architecture; }

}  // namespace lanemalloc::detail
