// The kernels of scenes.cu. Each thread that finds all as it should be adds one to `passes`.
#pragma once

#include <cooperative_groups.h>

#include <cstdlib>

namespace {

__device__ unsigned passes;

__device__ void pass_if(bool holds) {
  if (holds) atomicAdd(&passes, 1);
}

__device__ bool can_use_block(size_t bytes) {
  auto* block = static_cast<volatile char*>(malloc(bytes));
  if (block == nullptr) return false;
  block[bytes - 1] = 7;
  const bool holds = block[bytes - 1] == 7;
  free(const_cast<char*>(block));
  return holds;
}

__global__ void idle() { pass_if(true); }
__global__ void take_one(size_t bytes) { pass_if(can_use_block(bytes)); }

// It gives up after about five seconds.
__global__ void await_pass() {
  for (int polls = 0; polls < 50'000 && atomicAdd(&passes, 0) == 0; ++polls) __nanosleep(100'000);
  pass_if(atomicAdd(&passes, 0) != 0);
}

// It holds as many values across `new` as a block of 1,024 threads has registers for.
struct particle {
  double values[14];
};
__device__ particle first_particle;

__global__ void track(int steps, double rate) {
  particle now = first_particle;
  bool is_intact = true;
  for (int step = 0; step < steps; ++step) {
    for (int i = 0; i < 14; ++i) now.values[i] += (now.values[(i + 1) % 14] * rate) + threadIdx.x;
    volatile particle* kept = new particle(now);
    is_intact = is_intact && kept != nullptr && kept->values[step] >= threadIdx.x;
    delete kept;
  }
  pass_if(is_intact);
}

// `trace` never allocates. It shares the module, and makes virtual calls two deep.
struct shape {
  __device__ virtual float at(float point) const = 0;

 protected:
  ~shape() = default;
};
struct leaf final : shape {
  __device__ float at(float point) const override { return point + 1; }
};

__device__ float samples[12];

__device__ inline float blend(shape* const* parts, int count, float point) {
  float held[12];
  for (int i = 0; i < 12; ++i) held[i] = samples[i];
  for (int part = 0; part < count; ++part) {
    const float value = parts[part % 2]->at(point);
    for (float& each : held) each = (each * value) + 1;
  }
  float sum = 0;
  for (const float each : held) sum += each;
  return sum;
}

struct group final : shape {
  __device__ float at(float point) const override { return blend(parts, count, point); }
  shape* parts[2];
  int count;
};
__device__ shape* roots[2];

__global__ void build_shapes() {
  auto* made = new group;
  made->parts[0] = made->parts[1] = new leaf;
  made->count = 2;
  roots[0] = roots[1] = made;
}

__global__ void trace(int steps) { pass_if(blend(roots, steps, 0) == 12 * 601); }

struct node {
  node* left;
  node* right;
  int key;
};

__device__ node* build_tree(int depth) {
  if (depth == 0) return nullptr;
  auto* made = new node;
  made->key = depth;
  made->left = build_tree(depth - 1);
  made->right = depth < 3 ? build_tree(depth - 1) : nullptr;
  return made;
}

__device__ int destroy_tree(node* tree) {
  if (tree == nullptr) return 0;
  const int sum = destroy_tree(tree->left) + destroy_tree(tree->right) + tree->key;
  delete tree;
  return sum;
}

__global__ void grow_trees(int depth) {
  pass_if(destroy_tree(build_tree(depth)) == (depth * (depth + 1) / 2) + 1);
}

__device__ void* latest_block;

// ptxas takes a warp to be whole after a call through a pointer, if it was whole before. A volatile
// load here would yield, and so break that on any heap.
__device__ __noinline__ bool has_block_if(bool is_wanted, size_t bytes) {
  if (!is_wanted) return true;
  void* const block = malloc(bytes);
  const bool has_block = block != nullptr;
  latest_block = block;
  free(block);
  return has_block;
}
__device__ bool (*indirect_call)(bool, size_t) = has_block_if;

__global__ void vote_after_calls(size_t bytes) {
  const auto call = indirect_call;
  bool holds = true;
#pragma unroll
  for (int round = 0; round < 3; ++round) {
    holds &= call(round != 0 && threadIdx.x % 32 < 4, bytes);
    holds &= __ballot_sync(~0U, static_cast<int>(threadIdx.x % 2)) == 0xaaaaaaaa;
  }
  pass_if(holds);
}

// A lane that leaves the allocator late is one that has had more to do, such as to retire a slab.
__global__ void stay_whole(size_t bytes) {
  void* block = nullptr;
  const bool takes = blockIdx.x % 2 == 0 || threadIdx.x % 32 < 4;
  if (takes) block = malloc(bytes);
  const unsigned after_malloc = __activemask();
  const bool holds = takes == (block != nullptr);
  latest_block = block;
  free(block);
  pass_if((after_malloc & __activemask()) == ~0U && holds);
}

__constant__ float scales[4] = {10, 20, 30, 40};
__device__ float offsets[4] = {5, 6, 7, 8};
__device__ float* offsets_address = offsets;

__global__ void use_memories(cudaTextureObject_t texture, cudaSurfaceObject_t surface,
                             size_t bytes) {
  __shared__ float fixed[4];
  extern __shared__ float sized[];
  const int own = static_cast<int>(threadIdx.x);
  fixed[own] = tex2D<float>(texture, static_cast<float>(own), 0) * scales[own];
  sized[own] = surf2Dread<float>(surface, own * 4, 0) + offsets_address[own];
  const bool has_block = own != 0 || can_use_block(bytes);
  __syncthreads();
  const auto other = static_cast<float>(4 - own);
  pass_if(has_block && fixed[3 - own] == other * other * 10 && sized[3 - own] == (2 * other) + 4);
}

__global__ void share_in_cluster([[maybe_unused]] size_t bytes) {
#if __CUDA_ARCH__ >= 900
  __shared__ void* block;
  const cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
  if (threadIdx.x == 0) block = malloc(bytes);
  cluster.sync();
  void* theirs = *cluster.map_shared_rank(&block, 1 - cluster.block_rank());
  cluster.sync();
  if (threadIdx.x != 0) return;
  pass_if(theirs != nullptr && theirs != block);
  free(theirs);
#endif
}

__device__ void* grid_block;

__global__ void share_in_grid(size_t bytes) {
  using whole_grid = cooperative_groups::grid_group;
  const whole_grid grid = cooperative_groups::this_grid();
  if (whole_grid::thread_rank() == 0) grid_block = malloc(bytes);
  grid.sync();
  if (threadIdx.x == 0) pass_if(grid_block != nullptr && can_use_block(64));
  grid.sync();
  if (whole_grid::thread_rank() == whole_grid::size() - 1) free(grid_block);
}

#ifdef WITH_DEVICE_LAUNCH
__global__ void child(char* parents, size_t bytes) {
  pass_if(*parents == 3);
  free(parents);
  pass_if(can_use_block(bytes));
}

__global__ void launch_child(size_t bytes) {
  auto* block = static_cast<char*>(malloc(bytes));
  if (block == nullptr) return;
  *block = 3;
  child<<<1, 1>>>(block, bytes);
}
#endif

}  // namespace
