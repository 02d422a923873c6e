// The part of the stand-in for libamdhip64.so that the drop-in needs: streams, device variables and
// launches.
#pragma once

#include <hip/hip_runtime_api.h>

#include <functional>
#include <map>
#include <set>
#include <utility>

namespace fake_hip {

struct launch_state {
  // By device and host address. As in HIP, a reset leaves them alone.
  std::map<std::pair<int, const void*>, void*> variables;
  std::set<const void*> copied;  // both ends of each plain copy
  int writes = 0;
  int open_streams = 0;
  hipError_t write_outcome = hipSuccess;
  hipError_t last_error = hipSuccess;
  // While it is, a thread's mode must be relaxed for it to wait for a stream.
  bool is_capturing = false;
  hipStreamCaptureMode mode = hipStreamCaptureModeGlobal;
  // Whether hipMalloc succeeds.
  std::function<bool(size_t bytes)> has_room;
  // Plays the kernel of any launch.
  std::function<void(int device)> kernel;
};

// For one thread at a time.
launch_state& launches();

}  // namespace fake_hip
