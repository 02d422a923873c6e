// The CUDA context that a heap belongs to, and a scope in which to call the driver there.
#pragma once

#include "driver/cuda/api.hpp"

namespace lanemalloc::detail::cuda {

// The caller's current context if that is on `device`, else the device's primary one, retained.
// The program may reset or destroy it at any time between calls.
class binding {
 public:
  binding(const api& cu, int device);
  binding(const binding&) = delete;
  binding& operator=(const binding&) = delete;
  ~binding();

  // While it lives, the bound context is current, and the thread's calls are exempt from the rules
  // of any stream capture in progress. It leaves the thread as it found it.
  class scope {
   public:
    explicit scope(const binding& bound) noexcept;
    scope(const scope&) = delete;
    scope& operator=(const scope&) = delete;
    ~scope();

    // False once the context is gone, and with it its streams, allocations and registrations.
    [[nodiscard]] bool entered() const { return entered_; }
    // Throws unless `entered()`.
    void require() const;

   private:
    const api* cu_;
    bool entered_ = false;
    bool relaxed_ = false;
    int outer_capture_mode_ = capture_mode_relaxed;
  };

  // Calls one of the `api`'s functions in a scope of its own.
  template <class Function, class... Arguments>
  result call(Function api::* entry, Arguments... arguments) const {
    const scope inside(*this);
    return (cu_->*entry)(arguments...);
  }

 private:
  const api* cu_;
  int device_;
  context context_ = nullptr;
  unsigned long long id_ = 0;
  bool retained_ = false;
};

}  // namespace lanemalloc::detail::cuda
