#include "gpus.hpp"

#include <dlfcn.h>

#include <array>

#include "driver/cuda/api.hpp"

namespace lanemalloc::detail {
namespace {

constexpr cuda::result error_not_supported = 801;

// By name, since a driver that is too old for the library is still to be described.
template <class... Arguments>
cuda::result ask(void* driver, const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<cuda::result (*)(Arguments...)>(dlsym(driver, name));
  return function == nullptr ? error_not_supported : function(arguments...);
}

gpu describe(void* driver, int device) {
  const auto attribute = [&](int which) {
    int value = 0;
    ask(driver, "cuDeviceGetAttribute", &value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  ask(driver, "cuDeviceGetName", name.data(), static_cast<int>(name.size()) - 1, device);
  gpu found{.name = name.data(),
            .architecture = (attribute(cuda::attribute_architecture_major) * 10) +
                            attribute(cuda::attribute_architecture_minor),
            .has_virtual_memory = attribute(cuda::attribute_virtual_memory) != 0};
  ask(driver, "cuDeviceTotalMem_v2", &found.bytes, device);
  return found;
}

}  // namespace

gpu_survey survey_gpus() {
  gpu_survey survey;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver == nullptr) return survey;
  survey.has_driver = true;
  ask(driver, "cuDriverGetVersion", &survey.cuda_version);

  if (const cuda::result started = ask(driver, "cuInit", 0U); started != cuda::success) {
    const char* name = nullptr;
    ask(driver, "cuGetErrorName", started, &name);
    survey.failure = name == nullptr ? "error " + std::to_string(started) : name;
    return survey;
  }
  int count = 0;
  ask(driver, "cuDeviceGetCount", &count);
  for (int device = 0; device < count; ++device) survey.devices.push_back(describe(driver, device));
  return survey;
}

}  // namespace lanemalloc::detail
