// What the heap needs from whatever maps its memory. A page source is a class with these members,
// each called by one lane on its own:
//
//   explicit Source(void* state);                      `state` is the control block's source_state
//   supply request(u32 least_pages, u32 wanted_pages); asks for that many in all, and waits
//   void anticipate(u32 pages);                        the same as a hint, with no waiting
//   u64 patience_ns() const;                           how long `request` may take
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

struct supply {
  u32 mapped_pages;  // all pages below this can be used, and so can their groups
  bool is_final;     // a smaller request would have got no more
};

}  // namespace lanemalloc::detail
