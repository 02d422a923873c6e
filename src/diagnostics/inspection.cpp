#include "diagnostics/inspection.hpp"

#include <algorithm>
#include <lanemalloc/core/debug/trailer.hpp>
#include <lanemalloc/core/layout/site_table.hpp>
#include <map>
#include <utility>

#include "common/sizes.hpp"
#include "diagnostics/call_site.hpp"
#include "diagnostics/messages.hpp"

namespace lanemalloc::detail {
namespace {

constexpr std::size_t most_listed_groups = 20;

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

class caller_reader {
 public:
  caller_reader(driver& device, const heap_reader& heap)
      : table_(reinterpret_cast<device_address>(heap.header().sites)),
        base_(heap.address_of(0)),
        head_(device),
        tags_(device) {}

  u64 caller_of(device_address block) {
    const u64 index = (block - base_) >> head_.word_at(table_ + offsetof(site_table, tag_shift));
    const u64 pair = tags_.word_at(table_ + sizeof(site_table) + (index * sizeof(site_tag)));
    const site_tag tag(static_cast<u32>(pair >> (index % 2 * 32)));
    return site_key(head_.word_at(table_ + (tag.site() * sizeof(u64)))).caller();
  }

 private:
  device_address table_;
  device_address base_;
  window head_;
  window tags_;
};

struct leak_group {
  std::string site;
  live_block first{};
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
};

// One for each site, largest first. Blocks whose site is not known are told apart by size.
std::vector<leak_group> group_leaks(const inspection& found, int device) {
  std::map<u64, std::string> sites;
  std::map<std::pair<std::string_view, std::size_t>, leak_group> groups;
  for (std::size_t index = 0; index < found.blocks.size(); ++index) {
    const live_block block = found.blocks[index];
    const auto [known, is_new] = sites.try_emplace(found.callers[index]);
    if (is_new) known->second = describe(site_of(known->first, device));
    leak_group& group = groups[{known->second, known->second.empty() ? block.bytes : 0}];
    if (group.count++ == 0) {
      group.site = known->second;
      group.first = block;
    }
    group.bytes += block.bytes;
  }
  std::vector<leak_group> all;
  all.reserve(groups.size());
  for (auto& [key, each] : groups) all.push_back(std::move(each));
  std::ranges::stable_sort(all, std::greater(), &leak_group::bytes);
  return all;
}

}  // namespace

inspection inspect(driver& device, const heap_reader& heap) {
  inspection found;
  window heads(device);
  window tails(device);
  caller_reader callers(device, heap);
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
        .offset = whole.bytes - sizeof(u64),
        .caller = callers.caller_of(block)};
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
    if (is_freed) return;
    found.blocks.push_back({.address = whole.address, .bytes = asked});
    found.callers.push_back(problem.caller);
  });
  return found;
}

std::string describe_leaks(const inspection& found, int device) {
  if (found.blocks.empty()) return {};
  const std::vector<leak_group> groups = group_leaks(found, device);
  std::string lines;
  leak_group all;
  leak_group unlisted;
  for (std::size_t index = 0; index < groups.size(); ++index) {
    const leak_group& each = groups[index];
    all.bytes += each.bytes;
    if (index >= most_listed_groups) {
      unlisted.count += each.count;
      unlisted.bytes += each.bytes;
      continue;
    }
    lines += "  " + format_size(each.bytes) + " in " + std::to_string(each.count) + " blocks" +
             (each.site.empty() ? " of " + std::to_string(each.first.bytes) + " bytes" : "") +
             ", the first at " + format_address(reinterpret_cast<u64>(each.first.address)) +
             (each.site.empty() ? "" : ", allocated by " + each.site) + '\n';
  }
  if (unlisted.count != 0) {
    lines += "  " + format_size(unlisted.bytes) + " in " + std::to_string(unlisted.count) +
             " other blocks\n";
  }
  return "leaked " + std::to_string(found.blocks.size()) + " blocks (" + format_size(all.bytes) +
         ") on " + device_name(device) + '\n' + lines;
}

}  // namespace lanemalloc::detail
