// Which lanes of a wave in lockstep may run.
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::simulator {

// The scheduler sees a lane's accesses but not its branches. So it assumes the worst: a lane that
// pauses is in a loop of its own, and has the wave's one program counter from then on. It shares
// that only with the lanes that it meets, until they have all come to the end of their call.
class program_counter {
 public:
  using u64 = detail::u64;

  [[nodiscard]] bool is_free() const { return owners_ == 0; }
  [[nodiscard]] u64 masked() const { return masked_; }
  [[nodiscard]] u64 kept_for(u64 now) const { return is_free() ? 0 : now - taken_at_; }

  void take(u64 lane, u64 now) {
    if (is_free()) taken_at_ = now;
    owners_ = lane;
  }
  void share(u64 lanes) { owners_ |= is_free() ? 0 : lanes; }

  // For a lane whose turn has come. If it may not run, it is masked until `unmask` returns it.
  [[nodiscard]] bool admits(u64 lane) {
    if (is_free() || (owners_ & lane) != 0) return true;
    masked_ |= lane;
    return false;
  }

  // The masked lanes that may run now. `awake` are those that wait for no other lane.
  [[nodiscard]] u64 unmask(u64 awake) {
    if ((owners_ & awake) == 0) owners_ = 0;
    const u64 freed = is_free() ? masked_ : masked_ & owners_;
    masked_ &= ~freed;
    return freed;
  }

 private:
  u64 owners_ = 0;
  u64 masked_ = 0;
  u64 taken_at_ = 0;
};

}  // namespace lanemalloc::simulator
