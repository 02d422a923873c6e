#include "driver/hsa/hip.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <exception>
#include <string>
#include <vector>

#include "common/loaded_library.hpp"

namespace lanemalloc::detail::hsa {
namespace {

constexpr int hip_success = 0;
constexpr int not_capturing = 0;

class hip_runtime {
 public:
  // NOLINTNEXTLINE(bugprone-macro-parentheses): a type and a name
#define LANEMALLOC_DECLARE(member, exported, result, ...) result (*member)(__VA_ARGS__) = nullptr;
  LANEMALLOC_HIP_FUNCTIONS(LANEMALLOC_DECLARE)
#undef LANEMALLOC_DECLARE

  // Looks each time, since a program may load HIP late.
  hip_runtime() {
    void* const library = find_loaded_library("libamdhip64");
    if (library == nullptr) return;
    const auto find = [&]<class Function>(Function& function, const char* name) {
      function = reinterpret_cast<Function>(dlsym(library, name));
      if (function == nullptr) fail(std::string("the HIP runtime has no ") + name);
    };
#define LANEMALLOC_FIND(member, exported, ...) find(member, #exported);
    LANEMALLOC_HIP_FUNCTIONS(LANEMALLOC_FIND)
#undef LANEMALLOC_FIND
    if (device_count(&devices_) != hip_success) devices_ = 0;
  }

  [[nodiscard]] int devices() const { return devices_; }

  void check(int code, const char* call) const {
    if (code != hip_success) fail(std::string(call) + " failed with " + error_name(code));
  }

  [[nodiscard]] int current() const {
    int ordinal = 0;
    check(get_device(&ordinal), "hipGetDevice");
    return ordinal;
  }

  // HIP's ordinals for what is in that GPU's slot: several, if the card is partitioned.
  [[nodiscard]] std::vector<int> ordinals_at(const gpu& device) const {
    std::vector<int> found;
    for (int ordinal = 0; ordinal < devices_; ++ordinal) {
      std::array<char, 32> address{};  // such as 0000:c1:00.0
      check(pci_address(address.data(), static_cast<int>(address.size()) / 2, ordinal),
            "hipDeviceGetPCIBusId");
      char* rest = address.data();
      const unsigned long domain = std::strtoul(rest, &rest, 16);
      const unsigned long bus = std::strtoul(rest + 1, &rest, 16);
      const unsigned long slot = (32 * bus) + std::strtoul(rest + 1, &rest, 16);
      if (domain == device.pci_domain && slot == device.pci_slot) found.push_back(ordinal);
    }
    return found;
  }

  // Calls `action` with each of those as the thread's device. Returns the first failure.
  template <class Action>
  int on_each_at(const gpu& device, Action action) const {
    if (devices_ == 0) return hip_success;
    const int before = current();
    int outcome = hip_success;
    for (const int ordinal : ordinals_at(device)) {
      if (outcome == hip_success) outcome = set_device(ordinal);
      if (outcome == hip_success) outcome = action();
    }
    set_device(before);
    return outcome;
  }

 private:
  int devices_ = 0;
};

}  // namespace

int device_of_hip(int hip_ordinal) {
  const hip_runtime hip;
  const std::string refusal = "cannot use HIP device " + std::to_string(hip_ordinal) + ": ";
  if (hip_ordinal < 0 || hip_ordinal >= hip.devices()) {
    fail(refusal + "HIP lists " + std::to_string(hip.devices()));
  }
  const gpu_list found = survey();
  if (found.gpus.empty()) fail(refusal + found.failure);

  std::vector<int> candidates;
  std::size_t partitions = 0;
  std::size_t place = 0;
  for (const gpu& each : found.gpus) {
    const std::vector<int> ordinals = hip.ordinals_at(each);
    for (std::size_t at = 0; at < ordinals.size(); ++at) {
      if (ordinals[at] != hip_ordinal) continue;
      candidates.push_back(each.device);
      partitions = ordinals.size();
      place = at;
    }
  }
  if (candidates.empty()) fail(refusal + "the ROCm runtime has no GPU at its PCI address");
  // Partitions share an address, so only their order tells them apart.
  const auto is_set = [](const char* name) { return secure_getenv(name) != nullptr; };
  const bool may_be_reordered = is_set("HIP_VISIBLE_DEVICES") || is_set("CUDA_VISIBLE_DEVICES");
  if (partitions != candidates.size() || (partitions > 1 && may_be_reordered)) {
    fail(refusal + "it is one of a card's partitions; choose among those with " +
         "ROCR_VISIBLE_DEVICES, not HIP_VISIBLE_DEVICES");
  }
  return candidates[place];
}

std::optional<int> current_hip_device() {
  const hip_runtime hip;
  if (hip.devices() == 0) return std::nullopt;
  return device_of_hip(hip.current());
}

void wait_for_hip(const gpu& device) noexcept {
  try {
    const hip_runtime hip;
    hip.on_each_at(device, hip.synchronize_device);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): HIP has shut down or faulted
  }
}

// The null stream is that of the thread's device.
void wait_for_hip_stream(const gpu& device, void* stream) {
  const hip_runtime hip;
  if (hip.devices() == 0) {
    if (stream != nullptr) fail("a stream on an AMD GPU is a hipStream_t, but HIP is not in use");
    return;
  }
  int capture = not_capturing;
  hip.check(hip.on_each_at(device, [&] { return hip.is_capturing(stream, &capture); }),
            "hipStreamIsCapturing");
  if (capture != not_capturing) fail("on an AMD GPU, a reset cannot be captured in a graph");
  hip.check(hip.on_each_at(device, [&] { return hip.synchronize_stream(stream); }),
            "hipStreamSynchronize");
}

}  // namespace lanemalloc::detail::hsa
