// A stack to switch to, which the sanitizers are told about.
#pragma once

#include <functional>
#include <memory>

namespace lanemalloc::simulator {

class fiber {
 public:
  explicit fiber(std::function<void()> body);
  fiber(const fiber&) = delete;
  fiber& operator=(const fiber&) = delete;
  // An unfinished body is dropped, not unwound.
  ~fiber();

  // Runs the body until it suspends or ends. Switching orders no memory access; but the body starts
  // after its maker's accesses, and those that follow the destructor come after the body's.
  void resume();
  void suspend();
  [[nodiscard]] bool has_ended() const { return ended_; }

 private:
  struct contexts;

  std::function<void()> body_;
  std::unique_ptr<contexts> contexts_;
  bool ended_ = false;
};

// Tell ThreadSanitizer of an ordering that the simulated hardware provides.
void note_release(void* token);
void note_acquire(void* token);

}  // namespace lanemalloc::simulator
