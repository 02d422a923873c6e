// What the NVIDIA driver says of itself and its devices.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace lanemalloc::detail {

struct gpu {
  std::string name;
  int architecture = 0;
  std::size_t bytes = 0;
  bool has_virtual_memory = false;
};

struct gpu_survey {
  bool has_driver = false;
  int cuda_version = 0;  // 13000 is 13.0
  std::string failure;   // why the driver lists no device, if it said
  std::vector<gpu> devices;
};

// Makes no context.
gpu_survey survey_gpus();

}  // namespace lanemalloc::detail
