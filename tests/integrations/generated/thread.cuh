// One thread of a generated kernel, and the blocks that it marks and checks.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>

#define INLINE __device__ inline __attribute__((always_inline))
#define OUTLINE __device__ __attribute__((noinline))

namespace generated {

using u64 = unsigned long long;

// The digest covers this many blocks of the grid, so that CUDA's heap need run no more.
constexpr unsigned compared_blocks = 2;
constexpr unsigned most_block_threads = 256;

enum fault : unsigned char {
  null_block = 1,
  misaligned = 2,
  not_zeroed = 4,
  overwritten = 8,
  wrong_collective = 16,
  wrong_structure = 32,
};

struct outcome {
  u64 digest;  // of all that the threads computed; no address or timing is in it
  unsigned faults;
};

struct block {
  unsigned* words = nullptr;
  unsigned count = 0;
  unsigned tag = 0;
};

struct node {
  node* left;
  node* right;
  unsigned key;
};

// It has no constructor, since it is __shared__.
struct shared_state {
  static constexpr unsigned stack_count = 16;

  u64 stacks[stack_count];  // of nodes
  unsigned lock;
  void* guarded;
  alignas(block) unsigned char in_passing[most_block_threads][sizeof(block)];
};

INLINE unsigned mix(unsigned x) {
  x = (x ^ (x >> 15)) * 0x2c1b3c6dU;
  x = (x ^ (x >> 12)) * 0x297a2d39U;
  return x ^ (x >> 15);
}

class thread {
 public:
  // By every thread of the block.
  INLINE thread(unsigned seed, outcome* result, shared_state& shared)
      : result_(result), state_(mix(mix(seed) + (blockIdx.x * most_block_threads) + threadIdx.x)) {
    if (threadIdx.x < shared_state::stack_count) shared.stacks[threadIdx.x] = 0;
    if (threadIdx.x == 0) shared.lock = 0;
    if (threadIdx.x == 0) shared.guarded = nullptr;
    __syncthreads();
  }
  thread(const thread&) = delete;
  thread& operator=(const thread&) = delete;
  INLINE ~thread() {
    if (blockIdx.x < compared_blocks) atomicAdd(&result_->digest, u64{digest_});
    if (faults_ != 0) atomicOr(&result_->faults, faults_);
  }

  INLINE unsigned next() { return mix(state_ += 0x9e3779b9U); }
  INLINE unsigned below(unsigned bound) { return next() % bound; }
  INLINE bool chance(unsigned one_in) { return below(one_in) == 0; }
  INLINE unsigned size_up_to(unsigned bytes) { return 4 * (1 + below(bytes / 4)); }

  INLINE void note(unsigned value) { digest_ = mix(digest_ + value); }
  INLINE bool expect(bool holds, fault otherwise) {
    if (!holds) faults_ |= otherwise;
    return holds;
  }

  INLINE void work(unsigned most_steps) {
    for (unsigned steps = below(most_steps); steps != 0; --steps) note(steps);
  }
  INLINE void nap(unsigned most_ns) { __nanosleep(below(most_ns)); }

 private:
  outcome* result_;
  unsigned state_;
  unsigned digest_ = 0;
  unsigned faults_ = 0;
};

// Calls `visit(index)` for the words that are marked: the first few and the last.
template <class Visit>
INLINE void for_each_mark(unsigned count, Visit visit) {
#pragma unroll 1
  for (unsigned index = 0; index < count && index < 6; ++index) visit(index);
  if (count != 0) visit(count - 1);
}

INLINE block marked(thread& t, void* memory, unsigned bytes) {
  const unsigned tag = t.next();
  if (!t.expect(memory != nullptr, null_block)) return {};
  const block made{static_cast<unsigned*>(memory), bytes / 4, tag};
  for_each_mark(made.count, [&](unsigned index) { made.words[index] = tag + index; });
  return made;
}

// Checks the marks that lie in the first `count` words.
INLINE void check(thread& t, const block& held, unsigned count = ~0U) {
  for_each_mark(held.count, [&](unsigned index) {
    if (index < count) t.expect(held.words[index] == held.tag + index, overwritten);
  });
  t.note(held.tag);
}

}  // namespace generated
