// Runs waves of lanes on one thread, in an order that a seed decides.
//
// Each lane is a fiber. Time is simulated: every shared access takes a random while, and now and
// then a lane stalls for very long. Lanes of a wave meet only in wave operations, and reach
// `active_lanes` together or apart at random, as on hardware with independent thread scheduling.
// Under ThreadSanitizer each lane is a thread of its own, ordered by nothing but the atomics and
// syncs of the code under test.
//
// In lockstep, as on AMD's hardware, a wave is in one call at a time, and a lane that waits holds
// up all the others (program_counter.hpp). So a wait for a lane of the same wave never ends.
#pragma once

#include <functional>
#include <lanemalloc/base/config.hpp>

#include "support/simulator/fence_checker.hpp"

namespace lanemalloc::simulator {

using detail::u32;
using detail::u64;

// Whether LANEMALLOC_TEST_LOCKSTEP is set.
bool is_lockstep_the_default();

struct launch_plan {
  u32 wave_size = 32;
  u32 resident_waves = 6;
  u32 threads = 0;
  u64 seed = 1;
  bool in_lockstep = is_lockstep_the_default();
};

// Calls `kernel(thread)` for every thread. `host`, if given, is called over and over meanwhile.
// Throws std::runtime_error on a deadlock, a livelock, a hang in lockstep, a misused wave
// operation or a missing fence.
void launch(const launch_plan& plan, const std::function<void(u32)>& kernel,
            const std::function<void()>& host = {});

// The rest is for the lane that is running.

enum class meeting : unsigned char { ballot, match, shuffle, sync };

u32 lane_index();
u32 wave_index();
// From the seed, so launches of one heap differ in it.
u32 launch_number();
u32 random_word();
bool is_in_lockstep();
// Lets other lanes run first.
void take_time();
// The same, before an atomic access, which must keep the rule in fence_checker.hpp.
void begin_access(const atomic_access& next);
void sleep_for(u32 ns);
// The lanes of the wave that are let through the caller's call site together.
u64 converge();
// The lane's next `converge` is within a call, so no lane that is outside it may come between.
void stay_in_call();
// Adds to the record of where the lane's next `meet` was called from, which all must agree on.
void note_call_site(const char* file, u32 line);
// Waits for all of `lanes`, and returns the operation's result for this one.
u64 meet(meeting kind, u64 lanes, u32 value, u32 from = 0);
void note_release_fence();

}  // namespace lanemalloc::simulator
