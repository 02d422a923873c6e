// The life of one simulated heap, all decided by a seed: its size, its waves, and a series of
// launches, after each of which it must agree with the reference.
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::model {

struct totals {
  detail::u64 schedules = 0;  // launches with more than one lane
  detail::u64 events = 0;
  detail::u64 refusals = 0;
  detail::u64 errors = 0;
};

// Throws at the first fault.
void play_story(detail::u64 seed, totals& sum);

}  // namespace lanemalloc::model
