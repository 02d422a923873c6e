// A platform as one lane sees it when it is alone: every wave operation is the identity.
//
// Code built for it has no votes or shuffles, so each lane that runs it acts for itself.
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

template <class Platform>
struct solo : Platform {
  using mask = typename Platform::mask;
  struct call_site {};

  LANEMALLOC_INLINE static mask every_lane() { return 1; }
  LANEMALLOC_INLINE static mask active_lanes() { return 1; }
  LANEMALLOC_INLINE static u32 lane() { return 0; }
  LANEMALLOC_INLINE static mask ballot(mask /*lanes*/, bool vote) { return vote ? 1 : 0; }
  LANEMALLOC_INLINE static mask match(mask /*lanes*/, u32 /*key*/) { return 1; }
  LANEMALLOC_INLINE static u32 shuffle(mask /*lanes*/, u32 value, u32 /*from*/) { return value; }
  LANEMALLOC_INLINE static void sync(mask /*lanes*/) {}
};

template <class Platform>
inline constexpr bool is_solo_platform = false;
template <class Platform>
inline constexpr bool is_solo_platform<solo<Platform>> = true;

}  // namespace lanemalloc::detail
