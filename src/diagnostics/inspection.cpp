#include "diagnostics/inspection.hpp"

#include <algorithm>
#include <lanemalloc/core/debug/trailer.hpp>
#include <map>

#include "common/sizes.hpp"
#include "diagnostics/messages.hpp"

namespace lanemalloc::detail {
namespace {

constexpr std::size_t most_listed_sizes = 10;

// A copy of one stretch of device memory at a time. Blocks are visited in order, so each stretch is
// fetched about once; and it lies within a granule, so it is mapped if any of it is.
class window {
 public:
  explicit window(driver& device) : driver_(&device) {}

  u64 word_at(device_address address) {
    const device_address start = address / stretch_bytes * stretch_bytes;
    if (start != start_) driver_->copy_from_device(words_.data(), start, stretch_bytes);
    start_ = start;
    return words_[(address - start) / sizeof(u64)];
  }

 private:
  static constexpr std::size_t stretch_bytes = smallest_granule / 4;

  driver* driver_;
  device_address start_ = 0;
  std::vector<u64> words_ = std::vector<u64>(stretch_bytes / sizeof(u64));
};

struct block_words {
  window* memory;
  device_address block;

  u64 operator[](u64 index) const { return memory->word_at(block + (index * sizeof(u64))); }
};

}  // namespace

inspection inspect(driver& device, const heap_reader& heap) {
  inspection found;
  window heads(device);
  window tails(device);
  heap.for_each_block([&](live_block whole) {
    const auto block = reinterpret_cast<device_address>(whole.address);
    const bool is_freed = std::ranges::binary_search(heap.quarantined(), block);
    const block_words ending{.memory = &tails, .block = block};
    const trailer last(ending[(whole.bytes / sizeof(u64)) - 1]);
    // It is on its way into the quarantine or out of it, in a kernel that is still running.
    if (!is_freed && last.is_freed(block)) return;

    heap_error problem{
        .kind = is_freed ? heap_error_kind::write_after_free : heap_error_kind::overrun,
        .block = block,
        .block_bytes = unknown_bytes,
        .offset = whole.bytes - sizeof(u64)};
    const u64 asked = last.asked_bytes(block, whole.bytes);
    if (last.is_whole(block)) {
      problem.block_bytes = asked;
      problem.offset = is_freed ? first_unpoisoned(block_words{.memory = &heads, .block = block},
                                                   poisoned_bytes(asked))
                                : first_overrun(ending, asked, whole.bytes);
    }
    if (problem.offset != unknown_bytes &&
        std::ranges::count(found.damage, problem.kind, &heap_error::kind) < described_per_kind) {
      found.damage.push_back(problem);
    }
    if (!is_freed) found.blocks.push_back({.address = whole.address, .bytes = asked});
  });
  return found;
}

std::string describe_leaks(const std::vector<live_block>& blocks, int device) {
  if (blocks.empty()) return {};
  struct leak {
    live_block first;
    std::uint64_t count = 0;
  };
  std::map<std::size_t, leak> by_size;
  std::uint64_t bytes = 0;
  for (const live_block& block : blocks) {
    ++by_size.try_emplace(block.bytes, leak{.first = block}).first->second.count;
    bytes += block.bytes;
  }
  std::vector<leak> worst;
  worst.reserve(by_size.size());
  for (const auto& [size, each] : by_size) worst.push_back(each);
  std::ranges::stable_sort(worst, std::greater(),
                           [](const leak& each) { return each.count * each.first.bytes; });
  worst.resize(std::min(worst.size(), most_listed_sizes));

  std::string text = "leaked " + std::to_string(blocks.size()) + " blocks (" + format_size(bytes) +
                     ") on " + device_name(device) + "\n";
  std::uint64_t listed = 0;
  for (const leak& each : worst) {
    text += "  " + std::to_string(each.count) + " of " + std::to_string(each.first.bytes) +
            " bytes, the first at " +
            format_address(reinterpret_cast<std::uint64_t>(each.first.address)) + "\n";
    listed += each.count;
  }
  if (listed != blocks.size()) {
    text += "  " + std::to_string(blocks.size() - listed) + " of " +
            std::to_string(by_size.size() - worst.size()) + " other sizes\n";
  }
  return text;
}

}  // namespace lanemalloc::detail
