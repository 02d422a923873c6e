// A visit to a device's primary context.
#pragma once

#include <cstdint>

#include "driver/cuda/api.hpp"

namespace lanemalloc::detail {

// Makes the context if it is not active, and keeps it current for as long as this lives. The driver
// must have been initialised. Throws `lanemalloc::error`.
class primary_context {
 public:
  explicit primary_context(int device);
  primary_context(const primary_context&) = delete;
  primary_context& operator=(const primary_context&) = delete;
  ~primary_context();

  [[nodiscard]] std::uint64_t id() const { return id_; }
  // For a context that nothing else may be holding.
  void keep_alive() const;

 private:
  const cuda::api& cu_;
  int device_;
  unsigned long long id_ = 0;
};

}  // namespace lanemalloc::detail
