#include "openmp/device_identity.hpp"

#include <dlfcn.h>
#include <lanemalloc/openmp/binding.h>

#include <cstdint>
#include <lanemalloc/heap.hpp>
#include <string>

#include "common/loaded_library.hpp"
#include "driver/cuda/api.hpp"
#include "driver/hsa/api.hpp"
#include "driver/hsa/gpu.hpp"
#include "openmp/openmp_api.hpp"

namespace lanemalloc::detail::openmp {
namespace {

// OpenMP numbers only the devices that it has code for, of all vendors in one row. So the vendor's
// library is asked whose memory a block of the device is.
class sample_block {
 public:
  explicit sample_block(int device_num)
      : device_num_(device_num), address_(omp_target_alloc(1, device_num)) {
    if (address_ == nullptr) throw error("lanemalloc: the device has no memory left for a heap");
  }
  sample_block(const sample_block&) = delete;
  sample_block& operator=(const sample_block&) = delete;
  ~sample_block() { omp_target_free(address_, device_num_); }

  [[nodiscard]] const void* address() const { return address_; }

 private:
  int device_num_;
  void* address_;
};

int nvidia_owner_of(const sample_block& block) {
  constexpr int attribute_device_ordinal = 9;
  constexpr const char* call = "cuPointerGetAttribute";
  cuda::start(0);
  int ordinal = 0;
  cuda::check(cuda::call_by_name(call, &ordinal, attribute_device_ordinal, block.address()), call);
  return ordinal;
}

// The start of hsa_amd_pointer_info_t. The runtime fills no more than `size` says.
struct pointer_info {
  std::uint32_t size = sizeof(pointer_info);
  int type = 0;
  void* agent_base = nullptr;
  void* host_base = nullptr;
  std::size_t bytes = 0;
  void* user_data = nullptr;
  hsa::agent owner;
};

int amd_owner_of(const sample_block& block) {
  constexpr const char* call = "hsa_amd_pointer_info";
  const hsa::gpu_list found = hsa::survey();
  if (found.gpus.empty()) throw error("lanemalloc: " + found.failure);
  // OpenMP's runtime has loaded the library.
  auto* const ask =
      reinterpret_cast<hsa::status (*)(const void*, pointer_info*, void*, void*, void*)>(
          dlsym(find_loaded_library("libhsa-runtime64"), call));
  if (ask == nullptr) throw error(std::string("lanemalloc: the GPU's driver has no ") + call);
  pointer_info info;
  hsa::check(ask(block.address(), &info, nullptr, nullptr, nullptr), call);
  for (const hsa::gpu& each : found.gpus) {
    if (each.self.value == info.owner.value) return each.device;
  }
  throw error("lanemalloc: the HSA runtime does not list the GPU that OpenMP is using");
}

}  // namespace

std::optional<int> identify_device(int device_num) {
  if (device_num < 0 || device_num >= omp_get_num_devices()) return std::nullopt;
  switch (lanemalloc_omp_image_on(device_num)) {
    case LANEMALLOC_OMP_CPU_IMAGE:
      return host_device;
    case LANEMALLOC_OMP_NVIDIA_IMAGE:
      return nvidia_owner_of(sample_block(device_num));
    case LANEMALLOC_OMP_AMD_IMAGE:
      return amd_owner_of(sample_block(device_num));
    case LANEMALLOC_OMP_OPENACC_IMAGE:
      // OpenACC numbers each vendor's devices apart, in the driver's order.
      return device_num;
    default:
      return std::nullopt;
  }
}

}  // namespace lanemalloc::detail::openmp
