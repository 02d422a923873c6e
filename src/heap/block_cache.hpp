// Blocks that the host has finished with, kept for its next requests of about the same size.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <lanemalloc/heap.hpp>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "heap/maintenance_runner.hpp"

namespace lanemalloc::detail {

// One lane takes a long run's pages a group at a time, so a block of a gibibyte takes half as long
// to allocate as to copy. The heap counts the blocks here as live, and every trim frees them first.
//
// Any thread may call its members.
class block_cache {
 public:
  struct contents {
    std::size_t bytes;
    std::uint64_t additions;  // ever
  };

  explicit block_cache(maintenance_runner& runner) : maintenance_(&runner) {}

  // No kernel may still use the block.
  void add(live_block block) {
    std::unique_lock lock(mutex_);
    blocks_.push_back(block);
    ++additions_;
    if (blocks_.size() <= most_blocks) return;
    const live_block oldest = blocks_.front();
    blocks_.erase(blocks_.begin());
    lock.unlock();
    maintenance_->free(oldest.address);
  }

  // A block of `bytes`, or up to an eighth more. If there is none, it frees them all, so that the
  // heap does not grow while memory lies idle here.
  [[nodiscard]] std::optional<live_block> take(std::size_t bytes) {
    std::unique_lock lock(mutex_);
    const auto fit = std::ranges::find_if(blocks_, [&](live_block each) {
      return each.bytes >= bytes && each.bytes - bytes <= bytes / 8;
    });
    if (fit != blocks_.end()) {
      const live_block found = *fit;
      blocks_.erase(fit);
      return found;
    }
    lock.unlock();
    free_all();
    return std::nullopt;
  }

  void free_all() {
    std::unique_lock lock(mutex_);
    const std::vector<live_block> idle = std::exchange(blocks_, {});
    lock.unlock();
    for (const live_block each : idle) maintenance_->free(each.address);
  }

  [[nodiscard]] contents held() const {
    const std::scoped_lock lock(mutex_);
    contents now{.bytes = 0, .additions = additions_};
    for (const live_block each : blocks_) now.bytes += each.bytes;
    return now;
  }

 private:
  static constexpr std::size_t most_blocks = 4;

  maintenance_runner* maintenance_;
  mutable std::mutex mutex_;        // guards these two
  std::vector<live_block> blocks_;  // the oldest first
  std::uint64_t additions_ = 0;
};

}  // namespace lanemalloc::detail
