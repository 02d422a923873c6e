// What a heap tells its host: that it has run out, and what the program has done wrong.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/thread_identity.hpp>

namespace lanemalloc::detail {

// A size that no heap can meet.
constexpr u64 impossible_bytes = ~u64{0};

struct exhaustion {
  u64 failed_requests;
  u64 largest_bytes;
  u64 live_bytes;  // at the first failure; an estimate
};

enum class heap_error_kind : unsigned char {
  double_free,
  interior_free,  // inside a live block
  foreign_free,   // outside the heap
  stray_free,     // in the heap, but in no live block
  overrun,
  write_after_free,
  bad_alignment,  // `block_bytes` were asked for, with the alignment `offset`
  size_overflow,  // `offset` elements were asked for, of `block_bytes` each
};
constexpr u32 heap_error_kind_count = 8;

// A buggy kernel usually fails in every thread, so only this many errors of a kind are described.
constexpr u32 described_per_kind = 8;

// Stands for a size or an offset that the damage has wiped out.
constexpr u64 unknown_bytes = ~u64{0};

struct heap_error {
  heap_error_kind kind;
  u64 block;        // its address, or the address that was freed if that is in no block
  u64 block_bytes;  // zero if there is no block
  u64 offset;       // of the freed address, or of the first damaged byte
  u64 caller = 0;   // that made the block, if it is known
};

// The block index that stands for the host in a report. No grid is this wide.
constexpr u32 host_block = ~0U;

}  // namespace lanemalloc::detail
