// Controls the stand-in for libamdhip64.so, which is built against HIP's header.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace fake_hip {

struct state {
  std::vector<unsigned> pci_buses;  // of its devices. With none, it is as if HIP were not in use
  int current = 0;
  void* captured_stream = nullptr;
  bool has_faulted = false;
  // Plays the work that is waited for.
  std::function<void(const std::string& call, int device, void* stream)> on_wait;
};

// For one thread at a time.
state& now();

}  // namespace fake_hip
