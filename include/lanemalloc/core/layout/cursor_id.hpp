// The cursors of the slab dispenser (core/slabs/slab_dispenser.hpp), and where their rings lie.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>

namespace lanemalloc::detail {

// The slots in the rings of one class's shared cursors.
constexpr u32 ring_slots_per_class = 2048;
constexpr u32 cursor_bytes = 32;
constexpr u32 cursor_places = 2560;

// Each cursor may leave a slab idle, so a class has no more than it needs to keep a full grid from
// queueing on one word. The *shared* cursors serve the whole device: four for a small class, and
// one for a larger. A tiny class also has *local* ones for the fast paths, about one for each
// locality.
class cursor_id {
 public:
  static constexpr u32 numbers = 64;
  static constexpr u32 shared_count = 4;
  static constexpr u32 end = size_class::count * numbers;

  LANEMALLOC_INLINE constexpr explicit cursor_id(u32 word) : word_(word) {}
  LANEMALLOC_INLINE constexpr cursor_id(size_class of, u32 number)
      : word_((of.index() * numbers) + (number % numbers)) {}

  LANEMALLOC_INLINE static constexpr cursor_id shared(size_class of, u32 locality) {
    const cursor_id id(of, of.is_small() ? locality % shared_count : 0);
    id.assume_shared();
    return id;
  }
  LANEMALLOC_INLINE static constexpr cursor_id local(size_class of, u32 locality) {
    const cursor_id id(of, shared_count + (locality % (numbers - shared_count)));
    // This spares the fast path every branch on what kind of cursor it has.
    if (!id.is_local()) __builtin_unreachable();
    return id;
  }

  // Tells the compiler what it may have lost sight of.
  LANEMALLOC_INLINE constexpr void assume_shared() const {
    if (is_local()) __builtin_unreachable();
  }

  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 word() const { return word_; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr size_class block_class() const {
    return size_class(word_ / numbers);
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 number() const { return word_ % numbers; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_local() const {
    return number() >= shared_count;
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool exists() const {
    return block_class().is_tiny() || number() < (block_class().is_small() ? shared_count : 1);
  }

  // Cursors that tend to be busy together are neighbours, so they are spread over different
  // stripes.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 place() const {
    constexpr u32 tiny_end = size_class::tiny_count * numbers;
    constexpr u32 others = cursor_places - tiny_end;
    static_assert(size_class::count * shared_count <= others);
    constexpr u32 step = (stripe_bytes / cursor_bytes) + 1;
    if (block_class().is_tiny()) return word_ * step % tiny_end;
    return tiny_end + (((block_class().index() * shared_count) + number()) * step % others);
  }

  // A ring has a slot for most of the rounds that can be open at once.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 ring_bits() const {
    if (is_local()) return local_bits;
    const size_class of = block_class();
    return of.is_small() || of.index() >= first_huge_class ? quarter_bits : quarter_bits + 2;
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 first_slot() const {
    if (is_local()) return word_ << local_bits;
    const u32 index = block_class().index();
    const u32 quarters = index + (3 * min_of(index, u32{first_huge_class})) + number();
    return ((size_class::tiny_count * numbers) << local_bits) + (quarters << quarter_bits);
  }

 private:
  static constexpr u32 local_bits = 4;
  static constexpr u32 quarter_bits = log2_of(ring_slots_per_class / shared_count);
  static constexpr u32 first_huge_class = 88;  // over 64 KiB: no card has room for many at once

  u32 word_;
};

constexpr u32 ring_slot_count = cursor_id(cursor_id::end).first_slot();

}  // namespace lanemalloc::detail
