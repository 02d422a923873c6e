// What the benchmark runs, and how that is written on the command line.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

enum class pattern {
  batch,      // one kernel allocates a block per thread, and another frees them
  scratch,    // each thread allocates, touches and frees, `steps` times
  churn,      // each thread holds four blocks, and allocates `steps` in all
  survivors,  // `rounds` batches, of each of which one block in `keep` is never freed
  steady,     // `live` blocks are held, and each thread replaces `steps` of them at random
  fill,       // ask for the whole heap in each of `sizes` in turn, freeing all in between
  idle,       // one small block, and then nothing: what the allocator costs by being there
  // The rest are the programs of worker/program_kernels.cuh.
  rows,
  cells,
  map,
  trees,
  temporaries,
  bystander,
};

constexpr bool is_program(pattern kind) { return kind >= pattern::rows; }

// The most words in a work array of `temporaries`.
constexpr std::uint32_t longest_temporary = 32;

// The part of a workload that kernels read.
struct shape {
  std::uint32_t threads = 1U << 20;
  std::uint32_t lanes = ~0U;  // which lanes of each warp take part
  // Equal bounds give that size. Otherwise every doubling from the lower bound is as likely.
  std::uint32_t min_bytes = 16;
  std::uint32_t max_bytes = 16;
  std::uint32_t stride = 1;  // thread t frees the block of thread t * stride % threads
  std::uint32_t steps = 1;
  std::uint32_t keep = 100;
};

struct workload {
  std::string name;  // as it was typed; parse_workload gives the same workload from it
  pattern kind = pattern::batch;
  shape grid;
  std::uint32_t block_threads = 256;
  std::uint32_t rounds = 11;
  std::uint32_t live_blocks = 1U << 20;
  std::uint32_t longest = 16;
  std::vector<std::uint32_t> sizes;
  std::uint64_t heap_bytes = std::uint64_t{8} << 30;
};

struct standard_workload {
  std::string name;
  std::string definition;
};

const std::vector<standard_workload>& standard_workloads();

// Reads BASE[:KEY=VALUE,...], where BASE is a pattern or a standard workload. Throws
// std::invalid_argument with a message for the user.
workload parse_workload(const std::string& text);

// Each of `texts`, where "programs" stands for all of those; every standard one if there is none.
std::vector<workload> parse_workloads(const std::vector<std::string>& texts);

// The syntax and the standard workloads, for --help.
std::string workload_help();

}  // namespace bench
