// Plays stories from consecutive seeds until enough schedules have run, or one shows a fault.
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <exception>
#include <string_view>

#include "core/model/story.hpp"

namespace {

using lanemalloc::detail::u64;

std::array<char, 64> crash_message;

// The handler is reset on entry, so the faulting access then ends the process.
void name_the_seed(int /*signal*/) {
  const std::string_view text = crash_message.data();
  [[maybe_unused]] const auto written = write(STDERR_FILENO, text.data(), text.size());
}

bool read_number(std::string_view text, u64& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

int main(int argc, char** argv) {
  u64 schedules = 0;
  u64 first_seed = 1;
  if (argc < 2 || argc > 3 || !read_number(argv[1], schedules) || schedules == 0 ||
      (argc == 3 && !read_number(argv[2], first_seed))) {
    std::fprintf(stderr, "usage: %s SCHEDULES [FIRST_SEED]\n", argv[0]);
    return 2;
  }

  struct sigaction on_crash = {};
  on_crash.sa_handler = name_the_seed;
  on_crash.sa_flags = SA_RESETHAND;
  sigaction(SIGSEGV, &on_crash, nullptr);

  lanemalloc::model::totals sum;
  u64 seed = first_seed;
  try {
    for (; sum.schedules < schedules; ++seed) {
      std::snprintf(crash_message.data(), crash_message.size(),
                    "seed %llu: an access to unmapped memory\n", seed);
      play_story(seed, sum);
    }
  } catch (const std::exception& fault) {
    std::fprintf(stderr, "seed %llu: %s\n", seed, fault.what());
    return 1;
  }
  std::printf(
      "seeds %llu to %llu: %llu schedules, %llu events (%llu NULLs, %llu heap errors), "
      "no fault\n",
      first_seed, seed - 1, sum.schedules, sum.events, sum.refusals, sum.errors);
  return 0;
}
