// The device's side of heap::pack. Each step is a kernel, and suits a grid of any size.
//
// The offsets are a prefix sum, made in place. Rows form tiles, those form tiles in turn, and so on
// up to one. On the way up, each tile's sum is stored at the offset where the tile ends. On the way
// down, each tile fills in the offsets between its two ends, which the level above has made final.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// The kernels' one parameter.
struct pack_task {
  static constexpr u32 tile_items = 256;
  static constexpr u32 chunk_bytes = 16;  // every block is a whole number of these, and so aligned
  static constexpr u32 wave_lanes = 32;

  void* handle;
  void* const* blocks;
  const void* lengths;
  void* offsets;
  u64 rows;
  u32 element_bytes;
  bool has_wide_lengths;
  bool has_wide_offsets;

  bool goes_up = true;  // for a scan
  u64 item_rows = 1;    // for a scan: the rows in each of a tile's items
  void* values = nullptr;
  u64 value_bytes = 0;

  // With no rows there is still a tile, which writes the one offset.
  [[nodiscard]] LANEMALLOC_INLINE u64 tiles() const {
    return rows == 0 ? 1 : ((rows - 1) / (item_rows * tile_items)) + 1;
  }
};

// The lanes that scan a tile together, where there is only one.
struct single_lane {
  static constexpr u32 width = 1;

  template <class T>
  LANEMALLOC_INLINE static T shuffle(T value, u32 /*from*/) {
    return value;
  }
};

template <class Offset>
class packer {
 public:
  // A sum stops here. A negative one is the complement of the first faulty row that it covers.
  static constexpr Offset too_many = static_cast<Offset>(~u64{0} >> (65 - (8 * sizeof(Offset))));

  LANEMALLOC_INLINE explicit packer(const pack_task& task) : task_(task) {}

  // Needs a multiple of `Lanes::width` threads.
  template <class Lanes, class Heap>
  LANEMALLOC_INLINE void scan(const Heap& heap, u64 thread, u64 threads) const {
    if (thread == 0 && task_.goes_up) offsets()[0] = 0;
    const u64 tiles = task_.tiles();
    for (u64 tile = thread / Lanes::width; tile < tiles; tile += threads / Lanes::width) {
      scan_tile<Lanes>(heap, tile, static_cast<u32>(thread % Lanes::width));
    }
  }

  // The work is divided by chunks of the values, and not by rows. So every store is whole and
  // aligned, and a long row holds no thread up. Each wave takes one stretch of them.
  LANEMALLOC_INLINE void copy(u64 thread, u64 threads) const {
    const u32 lanes = threads % pack_task::wave_lanes == 0 ? pack_task::wave_lanes : 1;
    const u32 stride = lanes * chunk_bytes;
    const u64 stretch = round_up((task_.value_bytes / (threads / lanes)) + 1, stride);
    const u64 start = thread / lanes * stretch;
    const u64 end = min_of(start + stretch, task_.value_bytes);
    u64 at = start + (thread % lanes * chunk_bytes);
    if (at >= end) return;
    for (u64 row = row_at(at, 0, task_.rows); at < end; at += stride) store(at, gather(at, row));
  }

 private:
  // The byte at the lowest address is the least significant.
  using chunk_bits [[gnu::may_alias]] = __uint128_t;
  static constexpr u32 chunk_bytes = pack_task::chunk_bytes;

  [[nodiscard]] LANEMALLOC_INLINE Offset* offsets() const {
    return static_cast<Offset*>(task_.offsets);
  }

  LANEMALLOC_INLINE static Offset add(Offset earlier, Offset later) {
    if (earlier < 0) return earlier;
    if (later < 0) return later;
    return later > too_many - earlier ? too_many : earlier + later;
  }

  template <class Lanes, class Heap>
  LANEMALLOC_INLINE void scan_tile(const Heap& heap, u64 tile, u32 lane) const {
    const u64 start = tile * pack_task::tile_items * task_.item_rows;
    const u64 end = min_of(start + (pack_task::tile_items * task_.item_rows), task_.rows);
    Offset before = task_.goes_up ? 0 : offsets()[start];
    for (u64 first = start; first < end; first += Lanes::width * task_.item_rows) {
      const u64 item = first + (lane * task_.item_rows);
      const u64 item_end = min_of(item + task_.item_rows, end);
      const bool is_last = item_end == end;
      // On the way down the last item's sum is gone, and the next tile reads what replaced it.
      const bool counts = item < end && (task_.goes_up || !is_last);
      Offset sum = 0;
      if (counts) sum = task_.item_rows == 1 ? length_of(heap, item) : offsets()[item_end];
      for (u32 distance = 1; distance < Lanes::width; distance *= 2) {
        const Offset lower = Lanes::shuffle(sum, (lane - distance) % Lanes::width);
        if (lane >= distance) sum = add(lower, sum);
      }
      sum = add(before, sum);
      if (counts && is_last == task_.goes_up) offsets()[item_end] = sum;
      before = Lanes::shuffle(sum, Lanes::width - 1);
    }
  }

  // Checks the row too, on the way up. A negative length becomes one that no block holds.
  template <class Heap>
  [[nodiscard]] LANEMALLOC_INLINE Offset length_of(const Heap& heap, u64 row) const {
    const auto length =
        static_cast<u64>(task_.has_wide_lengths ? static_cast<const long long*>(task_.lengths)[row]
                                                : static_cast<const i32*>(task_.lengths)[row]);
    if (task_.goes_up) {
      const void* const block = task_.blocks[row];
      const u64 room = block == nullptr ? 0 : heap.usable_size(block);
      if ((block != nullptr && room == 0) || __uint128_t{length} * task_.element_bytes > room) {
        return static_cast<Offset>(~row);
      }
    }
    return static_cast<Offset>(min_of(length, u64{too_many}));
  }

  // Where the row starts among the values, in bytes.
  [[nodiscard]] LANEMALLOC_INLINE u64 start_of(u64 row) const {
    return static_cast<u64>(offsets()[row]) * task_.element_bytes;
  }

  // The row that holds byte `at`, which is `low` or a later one, and likely within `reach` of it.
  // The search gallops, so that a long run of empty rows takes few steps.
  [[nodiscard]] LANEMALLOC_INLINE u64 row_at(u64 at, u64 low, u64 reach) const {
    for (; low + reach < task_.rows && start_of(low + reach) <= at; reach *= 2) low += reach;
    for (u64 high = min_of(low + reach, task_.rows); high - low > 1;) {
      const u64 middle = (low + high) / 2;
      (start_of(middle) <= at ? low : high) = middle;
    }
    return low;
  }

  // The chunk of the values at byte `at`. It advances `row`, and reads only those chunks of a block
  // that hold some of its row.
  [[nodiscard]] LANEMALLOC_INLINE chunk_bits gather(u64 at, u64& row) const {
    row = row_at(at, row, 1);
    const u64 within = at - start_of(row);
    const u32 skipped = within % chunk_bytes;
    const auto* const from =
        static_cast<const chunk_bits*>(task_.blocks[row]) + (within / chunk_bytes);
    u64 end = start_of(row + 1);
    const bool straddles = skipped != 0 && end - at > chunk_bytes - skipped;
    const chunk_bits low = from[0];
    const chunk_bits high = straddles ? from[1] : 0;
    chunk_bits bits = (low >> (8 * skipped)) | (high << (8 * (chunk_bytes - skipped) % 128));
    while (end < min_of(at + chunk_bytes, task_.value_bytes)) {
      const u32 filled = 8 * static_cast<u32>(end - at);
      row = row_at(end, row + 1, 1);
      bits &= (chunk_bits{1} << filled) - 1;
      bits |= *static_cast<const chunk_bits*>(task_.blocks[row]) << filled;
      end = start_of(row + 1);
    }
    return bits;
  }

  LANEMALLOC_INLINE void store(u64 at, chunk_bits bits) const {
    auto* const values = static_cast<unsigned char*>(task_.values);
    if (at + chunk_bytes <= task_.value_bytes) {
      *reinterpret_cast<chunk_bits*>(values + at) = bits;
      return;
    }
    LANEMALLOC_NO_UNROLL
    for (; at < task_.value_bytes; ++at, bits >>= 8) values[at] = static_cast<unsigned char>(bits);
  }

  const pack_task& task_;
};

template <class Lanes, class Heap>
LANEMALLOC_INLINE void scan_rows(const pack_task& task, u64 thread, u64 threads) {
  const Heap heap(task.handle);
  if (task.has_wide_offsets) {
    packer<long long>(task).scan<Lanes>(heap, thread, threads);
  } else {
    packer<i32>(task).scan<Lanes>(heap, thread, threads);
  }
}

LANEMALLOC_INLINE void copy_rows(const pack_task& task, u64 thread, u64 threads) {
  if (task.has_wide_offsets) {
    packer<long long>(task).copy(thread, threads);
  } else {
    packer<i32>(task).copy(thread, threads);
  }
}

template <class Heap>
LANEMALLOC_INLINE void free_rows(const pack_task& task, u64 thread, u64 threads) {
  const Heap heap(task.handle);
  LANEMALLOC_NO_UNROLL
  for (u64 row = thread; row < task.rows; row += threads) heap.free(task.blocks[row]);
}

}  // namespace lanemalloc::detail
