// What a heap should hold, kept in a plain map. It knows the sizes of blocks and slabs, and nothing
// of how the allocator finds them.
#pragma once

#include <algorithm>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <map>
#include <stdexcept>
#include <vector>

namespace lanemalloc::model {

using detail::u32;
using detail::u64;

inline void require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error(fault);
}

inline detail::size_class class_of(u64 bytes) {
  return detail::size_class::of(std::max(static_cast<u32>(bytes), 1U));
}

// A block is certainly live from the return of the call that gives it to the start of the one that
// ends it. Lanes note those moments, and the reference takes them in order after the launch: state
// that they shared during it would order them, and hide races from ThreadSanitizer.
struct event {
  enum class kind : unsigned char { gained, released, refused, invalid_free, overran };

  kind what;
  u64 time = 0;
  u64 address = 0;
  u64 bytes = 0;
  u64 held = 0;  // the whole block, with the padding of a checked heap
  u64 alignment = 1;
};

class reference {
 public:
  explicit reference(const void* base) : base_(reinterpret_cast<u64>(base)) {}

  // Throws at the first event that no sound heap could have produced.
  void replay(std::vector<event> history);
  void forget_blocks() { live_.clear(); }

  // Whether each of the first `pages` pages may be in use.
  [[nodiscard]] std::vector<bool> pinned(u32 pages) const;
  // Whether a heap that may have `pages` pages certainly has room for this beside its live blocks.
  [[nodiscard]] bool has_room(u64 bytes, u32 pages, u32 range) const;

  // Whole sizes, by offset from the base.
  [[nodiscard]] const std::map<u64, u64>& live() const { return live_; }
  [[nodiscard]] u64 refusals() const { return refusals_; }
  [[nodiscard]] u64 errors() const { return errors_; }
  [[nodiscard]] u64 overruns() const { return overruns_; }

 private:
  void gain(const event& gained);
  [[nodiscard]] bool has_free_block(u64 block_bytes) const;

  u64 base_;
  std::map<u64, u64> live_;
  u64 refusals_ = 0;
  u64 errors_ = 0;
  u64 overruns_ = 0;
};

}  // namespace lanemalloc::model
