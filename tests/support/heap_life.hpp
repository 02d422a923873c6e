// A heap's life in steps, for sweeps in which each call to a driver fails in turn.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/faults.hpp"
#include "support/heaps.hpp"

namespace lanemalloc::test {

using holder = std::optional<heap>;

// A step returns false if it got NULL, and can be repeated after any failure.
struct step {
  const char* name;
  bool (*run)(holder&);
};

template <int Device>
bool make(holder& owner) {
  owner.emplace(options().device(Device).limit(256 * mib));
  return true;
}

inline bool grow(holder& owner) { return use_once(owner->ref(), 150 * mib); }

inline bool pass_a_block(holder& owner) {
  void* const block = owner->malloc(100);
  owner->free(block);
  return block != nullptr;
}

inline bool trim(holder& owner) {
  owner->trim();
  return true;
}

inline bool move_the_limit(holder& owner) {
  if (owner->stats().growths == 0) return true;  // a fixed region has no other limit
  owner->set_limit(32 * mib);
  owner->set_limit(256 * mib);
  return true;
}

inline bool reset(holder& owner) {
  (void)owner->ref().malloc(100);
  owner->reset();
  return true;
}

inline bool inspect(holder& owner) {
  EXPECT_EQ(owner->stats().live_blocks, 0U);
  EXPECT_THAT(owner->blocks(), testing::IsEmpty());
  EXPECT_THAT(owner->verify(), testing::IsEmpty());
  return true;
}

// Everything that a program can do with a heap. The calling thread plays the kernels.
template <int Device>
inline const std::vector<step> life = {
    {"make", make<Device>}, {"grow", grow},      {"pass a block", pass_a_block},
    {"trim", trim},         {"regrow", grow},    {"move the limit", move_the_limit},
    {"reset", reset},       {"inspect", inspect}};

// Nothing if the step succeeds; otherwise what the user is told.
inline std::optional<std::string> complaint_of(const step& next, holder& owner) {
  std::string said;
  bool succeeded = false;
  testing::internal::CaptureStderr();
  try {
    succeeded = next.run(owner);
  } catch (const error& thrown) {
    said = thrown.what();
  }
  said += testing::internal::GetCapturedStderr();
  return succeeded ? std::nullopt : std::optional(said);
}

}  // namespace lanemalloc::test
