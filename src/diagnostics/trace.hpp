// Ranges on a profiler's timeline.
#pragma once

namespace lanemalloc::detail {

// An NVTX range, if the library was built with NVTX's headers. With no profiler it costs a test.
class trace_range {
 public:
  explicit trace_range(const char* name) noexcept;
  trace_range(const trace_range&) = delete;
  trace_range& operator=(const trace_range&) = delete;
  ~trace_range();
};

}  // namespace lanemalloc::detail
