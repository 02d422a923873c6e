#include "gpus.hpp"

#include <array>

#include "driver/cuda/api.hpp"

namespace lanemalloc::detail {

// By name, since a driver that is too old for the library is still to be described.
gpu_survey survey_gpus() {
  using cuda::call_by_name;
  gpu_survey survey;
  survey.has_driver = cuda::open_library().installed;
  if (!survey.has_driver) return survey;
  call_by_name("cuDriverGetVersion", &survey.cuda_version);
  if (const cuda::result started = call_by_name("cuInit", 0U); started != cuda::success) {
    survey.failure = cuda::error_name(started);
    return survey;
  }
  int count = 0;
  call_by_name("cuDeviceGetCount", &count);
  for (int device = 0; device < count; ++device) {
    std::array<char, 256> name{};
    call_by_name("cuDeviceGetName", name.data(), static_cast<int>(name.size()) - 1, device);
    int maps = 0;
    call_by_name("cuDeviceGetAttribute", &maps, cuda::attribute_virtual_memory, device);
    gpu& found = survey.devices.emplace_back(gpu{.name = name.data(),
                                                 .architecture = cuda::architecture_of(device),
                                                 .has_virtual_memory = maps != 0});
    call_by_name("cuDeviceTotalMem_v2", &found.bytes, device);
  }
  return survey;
}

}  // namespace lanemalloc::detail
