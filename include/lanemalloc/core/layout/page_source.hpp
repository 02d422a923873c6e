// The interface to whatever maps a heap's memory. Each member is called by one lane on its own:
//
//   explicit Source(void* state);                 `state` is the control block's source_state
//   growth_reply request(u32 least, u32 wanted, growth_advice);
//                                                 asks for that many pages in all, and waits
//   void anticipate(u32 pages, growth_advice);    the same as a hint, with no waiting
//   bool has_mapped(u32 pages) const;             whether a request would get them at once
//   void release(extent pages);                   gives back pages that nothing will touch
//   map_reply map(extent pages);                  asks for those pages, and for none below them
//   extent pieces_within(extent pages);           what of those pages `release` would give back
//   u32 granule_pages() const;                    the least that it can give back
//   bool owes_answer() const;                     whether a caller may still be waiting on it
//
// All but `anticipate` and `owes_answer` are called under the growth lock. The source also
// carries the heap's reports (core/layout/report.hpp), which must outlive a kernel that faults:
//
//   void publish(const exhaustion& figures);           by one lane at a time
//   void after_failure(bool is_exhaustion);            once they are out; may end the kernel
//   void describe(const heap_error&, u32 ordinal, const thread_identity& by);   never waits
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// One word, to spare registers.
struct growth_advice {
  u32 most_ahead : 31;       // beyond this many pages in all, grow in small steps
  u32 is_for_long_runs : 1;  // whose pages may later have to be mapped elsewhere
};

struct growth_reply {
  u32 mapped_pages;   // all pages below this can be used, and so can their groups
  u32 ceiling_pages;  // the most that it may map, as things stand
  bool is_final;      // a smaller request would have got no more
};

struct extent {
  u32 first;
  u32 end;
};

struct map_reply {
  extent mapped;      // covers the request, with its groups; or else is empty
  u32 missing_pages;  // if it is empty: releasing this many would make room, unless `max_pages`
};

}  // namespace lanemalloc::detail
