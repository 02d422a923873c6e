// The interface to whatever maps a heap's memory. Each member is called by one lane on its own:
//
//   explicit Source(void* state);                 `state` is the control block's source_state
//   growth_reply request(u32 least, u32 wanted);  asks for that many pages in all, and waits
//   void anticipate(u32 pages);                   the same as a hint, with no waiting
//   bool has_mapped(u32 pages) const;             whether a request would get them at once
//   void release(extent pages);                   gives back pages that nothing will touch
//   bool owes_answer() const;                     whether a caller may still be waiting on it
//
// `request`, `has_mapped` and `release` are called only under the growth lock. The source also
// carries the heap's reports (core/layout/report.hpp), which must outlive a kernel that faults:
//
//   void publish(const exhaustion& figures);           by one lane at a time
//   void after_failure(bool is_exhaustion);            once they are out; may end the kernel
//   void describe(const heap_error&, u32 ordinal, const thread_identity& by);   never waits
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

struct growth_reply {
  u32 mapped_pages;   // all pages below this can be used, and so can their groups
  u32 ceiling_pages;  // the most that it may map, as things stand
  bool is_final;      // a smaller request would have got no more
};

struct extent {
  u32 first;
  u32 end;
};

}  // namespace lanemalloc::detail
