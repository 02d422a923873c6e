// Decides when a heap has been idle for long enough to give its free memory back.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

namespace lanemalloc::detail {

// A heap that grows again after such a trim was only between two bursts. The delay then becomes
// twice that pause, so a program with regular bursts pays for growth once more, and not each time.
class idle_timer {
 public:
  using seconds = std::chrono::seconds;

  // `growths` is how often the heap has grown so far.
  void note_activity(seconds now, std::uint64_t growths) {
    if (growths_at_trim_ && growths != *growths_at_trim_) {
      delay_ = std::min(2 * std::max(delay_, now - active_at_), longest_delay);
      growths_at_trim_.reset();
    }
    active_at_ = now;
    has_expired_ = false;
  }

  // True once in each idle period.
  [[nodiscard]] bool expires(seconds now) {
    const bool is_first = !has_expired_ && now - active_at_ >= delay_;
    has_expired_ = has_expired_ || is_first;
    return is_first;
  }

  void note_trim(std::uint64_t growths) { growths_at_trim_ = growths; }

 private:
  // Growing again takes milliseconds, which no program notices once a minute.
  static constexpr seconds longest_delay{60};

  seconds delay_{2};
  seconds active_at_{};
  bool has_expired_ = false;
  std::optional<std::uint64_t> growths_at_trim_;
};

}  // namespace lanemalloc::detail
