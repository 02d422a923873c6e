#include "workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>
#include <stdexcept>
#include <string_view>

#include "common/sizes.hpp"

namespace bench {
namespace {

// Kernels count threads and a block's bytes in 32 bits.
constexpr std::uint64_t most_threads = 1U << 30;
constexpr std::uint64_t most_block_bytes = 1U << 31;

void require(bool condition, const std::string& complaint) {
  if (!condition) throw std::invalid_argument(complaint);
}

// Removes and returns what comes before the first separator, or everything if there is none.
std::string take_until(std::string& text, std::string_view separator) {
  const std::size_t end = text.find(separator);
  std::string head = text.substr(0, end);
  text.erase(0, end == std::string::npos ? end : end + separator.size());
  return head;
}

std::uint32_t parse_count(std::string_view text, std::uint64_t most) {
  const bool hex = text.starts_with("0x");
  const char* end = text.data() + text.size();
  std::uint32_t count = 0;
  const auto [stop, failure] =
      std::from_chars(text.data() + (hex ? 2 : 0), end, count, hex ? 16 : 10);
  require(failure == std::errc() && stop == end && count >= 1 && count <= most,
          fmt::format("'{}' is not a number from 1 to {}", text, most));
  return count;
}

std::uint64_t parse_bytes(const std::string& text) {
  const auto size = lanemalloc::detail::parse_size(text);
  if (!size || size->percent) throw std::invalid_argument(fmt::format("'{}' is not a size", text));
  return size->bytes;
}

std::uint32_t parse_block_bytes(const std::string& text) {
  const std::uint64_t bytes = parse_bytes(text);
  require(bytes >= 8 && bytes <= most_block_bytes,
          fmt::format("'{}' is not a size from 8 bytes to 2 GiB", text));
  return static_cast<std::uint32_t>(bytes);
}

void set(workload& work, const std::string& key, std::string value) {
  if (key == "threads") {
    work.grid.threads = parse_count(value, most_threads);
  } else if (key == "block") {
    work.block_threads = parse_count(value, 1024);
  } else if (key == "lanes") {
    work.grid.lanes = parse_count(value, ~0U);
  } else if (key == "stride") {
    work.grid.stride = parse_count(value, ~0U);
  } else if (key == "steps") {
    work.grid.steps = parse_count(value, 1U << 30);
  } else if (key == "keep") {
    work.grid.keep = parse_count(value, ~0U);
  } else if (key == "live") {
    work.live_blocks = parse_count(value, most_threads);
  } else if (key == "longest") {
    work.longest = parse_count(value, longest_temporary);
  } else if (key == "rounds") {
    work.rounds = parse_count(value, 1'000'000);
  } else if (key == "heap") {
    work.heap_bytes = parse_bytes(value);
  } else if (key == "size") {
    work.grid.min_bytes = parse_block_bytes(take_until(value, ".."));
    work.grid.max_bytes = value.empty() ? work.grid.min_bytes : parse_block_bytes(value);
  } else if (key == "sizes") {
    work.sizes.clear();
    while (!value.empty()) work.sizes.push_back(parse_block_bytes(take_until(value, "+")));
  } else {
    throw std::invalid_argument(fmt::format("there is no setting '{}'", key));
  }
}

pattern parse_pattern(const std::string& name) {
  const std::map<std::string, pattern> patterns = {
      {"batch", pattern::batch},         {"scratch", pattern::scratch},
      {"churn", pattern::churn},         {"fill", pattern::fill},
      {"survivors", pattern::survivors}, {"idle", pattern::idle},
      {"steady", pattern::steady},       {"rows", pattern::rows},
      {"cells", pattern::cells},         {"map", pattern::map},
      {"trees", pattern::trees},         {"temporaries", pattern::temporaries},
      {"bystander", pattern::bystander}};
  const auto found = patterns.find(name);
  require(found != patterns.end(), fmt::format("there is no workload '{}'", name));
  return found->second;
}

void validate(const workload& work) {
  const shape& grid = work.grid;
  require(grid.min_bytes <= grid.max_bytes, "the range of sizes runs backwards");
  require(grid.stride == 1 || (grid.stride % 2 == 1 && std::has_single_bit(grid.threads)),
          "a stride must be odd, and needs a power of two for threads");
  require(work.heap_bytes >= 1U << 20, "the heap must be at least 1 MiB");
  require(work.kind != pattern::fill || !work.sizes.empty(), "fill needs sizes");
  require(work.kind != pattern::steady ||
              (work.live_blocks % grid.threads == 0 && grid.lanes == ~0U && grid.stride == 1),
          "steady needs a multiple of its threads to be live, all lanes, and no stride");
  require(!is_program(work.kind) || (work.block_threads % 32 == 0 &&
                                     grid.threads % work.block_threads == 0 && grid.lanes == ~0U),
          "a program needs whole blocks of whole warps, and all lanes");
  for (const std::uint32_t bytes : work.sizes) {
    require(bytes <= work.heap_bytes && work.heap_bytes / bytes <= most_threads,
            fmt::format("blocks of {} bytes cannot fill this heap", bytes));
  }
}

}  // namespace

const std::vector<standard_workload>& standard_workloads() {
  static const std::vector<standard_workload> table = {
      {"same-16", "batch:size=16"},
      {"same-400", "batch:size=400"},
      {"same-4096", "batch:size=4096"},
      {"mixed", "batch:size=16..4096"},
      {"shuffled-free", "batch:size=64,stride=40503"},
      {"one-lane", "batch:size=256,lanes=0x1"},
      {"large", "batch:threads=2048,size=64KiB..4MiB"},
      {"scratch", "scratch:threads=500000,size=400"},
      {"churn", "churn:threads=262144,size=16..1024,steps=64"},
      {"one-thread", "scratch:threads=1,size=64,steps=1000"},
      {"survivors", "survivors:size=256,keep=100,rounds=200,heap=2GiB"},
      {"live-1m", "steady:threads=262144,size=16..256,steps=4,live=1048576"},
      {"live-16m", "steady:threads=262144,size=16..256,steps=4,live=16777216"},
      {"fill", "fill:sizes=400+1MiB+3000+80,heap=2GiB"},
      {"idle", "idle:threads=1"},
      {"rows", "rows:threads=4194304,heap=16GiB"},
      {"cells", "cells:threads=65536,steps=100,heap=16GiB"},
      {"map", "map:threads=4194304,heap=16GiB"},
      {"trees", "trees:threads=262144,heap=16GiB"},
      {"temporaries", "temporaries:threads=262144,steps=32,heap=16GiB"},
      {"few-temporaries", "temporaries:threads=4096,steps=200,heap=16GiB"},
      {"bystander", "bystander:threads=2097152,heap=16GiB"},
  };
  return table;
}

workload parse_workload(const std::string& text) try {
  std::string settings = text;
  std::string base = take_until(settings, ":");
  const auto standard = std::ranges::find(standard_workloads(), base, &standard_workload::name);
  if (standard != standard_workloads().end()) {
    settings = standard->definition + "," + settings;
    base = take_until(settings, ":");
  }

  workload work;
  work.name = text;
  work.kind = parse_pattern(base);
  while (!settings.empty()) {
    std::string value = take_until(settings, ",");
    const std::string key = take_until(value, "=");
    set(work, key, value);
  }
  validate(work);
  return work;
} catch (const std::exception& complaint) {
  throw std::invalid_argument(fmt::format("{}: {}", text, complaint.what()));
}

std::vector<workload> parse_workloads(const std::vector<std::string>& texts) {
  std::vector<workload> workloads;
  const auto add_standard = [&](bool only_programs) {
    for (const standard_workload& standard : standard_workloads()) {
      const workload work = parse_workload(standard.name);
      if (!only_programs || is_program(work.kind)) workloads.push_back(work);
    }
  };
  if (texts.empty()) add_standard(false);
  for (const std::string& text : texts) {
    if (text == "programs") {
      add_standard(true);
    } else {
      workloads.push_back(parse_workload(text));
    }
  }
  return workloads;
}

std::string workload_help() {
  std::string help = R"(A workload is NAME[:KEY=VALUE,...], such as same-400:threads=4096,lanes=0xf.
NAME is batch or steady, or one of these to start from:
)";
  for (const auto& [name, definition] : standard_workloads()) {
    help += fmt::format("  {:<17}{}\n", name, definition);
  }
  return help + R"(`programs` stands for those from rows on.
Keys, with their defaults:
  threads=1048576    threads in the grid
  block=256          threads in a block
  lanes=0xffffffff   the lanes of each warp that take part
  size=16            bytes in a block, or a range such as 16..4KiB
  stride=1           batch: thread t frees the block of thread t * stride
  steps=1            scratch, churn, steady: allocations by each thread;
                     cells: kernels; temporaries: turns of the loop
  longest=16         temporaries: the most words in an array, up to 32
  rounds=11          the most rounds; all but survivors stop after half a second
  keep=100           survivors: one block in so many is never freed
  live=1048576       steady: the blocks that are held
  sizes=A+B+...      fill: the size in each phase
  heap=8GiB          the size of CUDA's heap, and lanemalloc's limit)";
}

}  // namespace bench
