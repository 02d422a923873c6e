// Small whole programs, which allocate in divergent loops and amid other work. Each adds up what
// it stored on the heap, and has a kernel that reaches the same sum with no heap.
#pragma once

#include "blocks.cuh"
#include "heap.cuh"

namespace bench::programs {

using u32 = std::uint32_t;

// In parts on separate cache lines, so that adding to it takes no time to speak of.
struct answer {
  static constexpr u32 part_count = 256;
  struct alignas(128) part {
    word sum;
  } parts[part_count];
};

// Only a worker's one source file includes this.
static __device__ answer running_answer;
static __device__ word null_count;

// Every lane of the warp calls it.
__device__ inline void add_to_answer(word sum) {
  for (u32 distance = 16; distance != 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) {
    atomicAdd(&running_answer.parts[blockIdx.x % answer::part_count].sum, sum);
  }
}

template <class T>
__device__ T* counting_null(void* block) {
  if (block == nullptr) atomicAdd(&null_count, word{1});
  return static_cast<T*>(block);
}

template <class T>
__device__ T* make(u32 count = 1) {
  return counting_null<T>(heap::allocate(count * sizeof(T)));
}

// Not every allocator's free takes null.
__device__ inline void discard(void* block) {
  if (block != nullptr) heap::release(block);
}

// An array that starts at 16 bytes, and doubles.
struct list {
  u32* items;
  u32 size;
  u32 capacity;

  __device__ void append(u32 item) {
    if (size < capacity || grow()) items[size++] = item;
  }

  __device__ void clear() {
    discard(items);
    *this = {};
  }

  __device__ bool grow() {
    const u32 wanted = capacity == 0 ? 4 : 2 * capacity;
#ifdef HEAP_HAS_REALLOC
    u32* const grown = counting_null<u32>(heap::resize(items, wanted * sizeof(u32)));
    if (grown == nullptr) return false;
#else
    u32* const grown = make<u32>(wanted);
    if (grown == nullptr) return false;
    for (u32 at = 0; at < capacity / 4; ++at) {
      reinterpret_cast<uint4*>(grown)[at] = reinterpret_cast<const uint4*>(items)[at];
    }
    discard(items);
#endif
    items = grown;
    capacity = wanted;
    return true;
  }
};

// What stands in for a list where there is no heap.
struct list_sum {
  word sum;

  __device__ void append(u32 item) { sum += item; }
  __device__ void clear() { sum = 0; }
};

static __global__ void drain_lists(list* lists) {
  list own = lists[thread_index()];
  word sum = 0;
  for (u32 at = 0; at < own.size; ++at) sum += own.items[at];
  own.clear();
  lists[thread_index()] = own;
  add_to_answer(sum);
}

// rows: from 2 to 48 words of 1 to 5 letters. Most rows are short.
template <class List>
__device__ List written_row() {
  List row{};
  u32 random = thread_index();
  for (u32 words = 96 / (2 + scramble(random) % 40); words != 0; --words) {
    random = scramble(random + 1);
    for (u32 letters = 1 + random % 5; letters != 0; --letters) row.append(random + letters);
  }
  return row;
}

static __global__ void write_rows(list* rows) { rows[thread_index()] = written_row<list>(); }
static __global__ void sum_rows() { add_to_answer(written_row<list_sum>().sum); }

// cells: in one step of eight a cell is emptied, and in the others it gains up to six items.
template <class List>
__device__ List stepped_cell(List cell, u32 step) {
  const u32 random = scramble(thread_index() * 131 + step);
  if (random % 8 == 0) {
    cell.clear();
  } else {
    for (u32 left = random / 8 % 7; left != 0; --left) cell.append(random + left);
  }
  return cell;
}

static __global__ void step_cells(list* cells, u32 step) {
  cells[thread_index()] = stepped_cell(cells[thread_index()], step);
}

static __global__ void sum_cells(u32 steps) {
  list_sum cell{};
  for (u32 step = 0; step < steps; ++step) cell = stepped_cell(cell, step);
  add_to_answer(cell.sum);
}

// map: a chained hash map with a bucket for each thread, which counts keys.
struct map_node {
  map_node* next;
  u32 key;
  u32 count;
};

constexpr u32 keys_per_thread = 4;

__device__ inline u32 map_key(u32 index, u32 buckets) {
  return scramble(thread_index() * keys_per_thread + index) % (2 * buckets);
}

// A node is allocated only for a key that seems new, and is freed if another thread adds that
// first.
__device__ inline void count_key(map_node** bucket, u32 key) {
  map_node* fresh = nullptr;
  map_node* first = *static_cast<map_node* volatile*>(bucket);
  for (;;) {
    __threadfence();  // acquires the chain from `first` on
    volatile map_node* node = first;
    while (node != nullptr && node->key != key) node = node->next;
    if (node != nullptr) {
      atomicAdd(const_cast<u32*>(&node->count), 1U);
      discard(fresh);
      return;
    }
    if (fresh == nullptr) fresh = make<map_node>();
    if (fresh == nullptr) return;
    *fresh = {first, key, 1};
    __threadfence();  // releases `fresh`
    const word expected = reinterpret_cast<word>(first);
    const word found =
        atomicCAS(reinterpret_cast<word*>(bucket), expected, reinterpret_cast<word>(fresh));
    if (found == expected) return;
    first = reinterpret_cast<map_node*>(found);
  }
}

static __global__ void fill_map(map_node** map, u32 buckets) {
  for (u32 index = 0; index < keys_per_thread; ++index) {
    const u32 key = map_key(index, buckets);
    count_key(map + scramble(key) % buckets, key);
  }
}

static __global__ void drain_map(map_node** map) {
  word sum = 0;
  for (map_node* node = map[thread_index()]; node != nullptr;) {
    const map_node seen = *node;
    sum += word{seen.key} * seen.count;
    heap::release(node);
    node = seen.next;
  }
  map[thread_index()] = nullptr;
  add_to_answer(sum);
}

static __global__ void sum_map(u32 buckets) {
  word sum = 0;
  for (u32 index = 0; index < keys_per_thread; ++index) sum += map_key(index, buckets);
  add_to_answer(sum);
}

// trees: each thread grows a search tree of 4 to 63 nodes, and takes it apart.
struct tree_node {
  tree_node* left;
  tree_node* right;
  word key;
};

__device__ inline u32 tree_size() { return 4 + scramble(thread_index()) % 60; }
__device__ inline word tree_key(u32 index) { return scramble(thread_index() * 64 + index); }

static __global__ void grow_trees() {
  tree_node* root = nullptr;
  for (u32 index = tree_size(); index != 0; --index) {
    const word key = tree_key(index);
    tree_node** link = &root;
    while (*link != nullptr) link = key < (*link)->key ? &(*link)->left : &(*link)->right;
    *link = make<tree_node>();
    if (*link != nullptr) **link = {nullptr, nullptr, key};
  }
  // Rotating the least key to the root needs no stack.
  word sum = 0;
  while (root != nullptr) {
    tree_node* const top = root;
    if (top->left != nullptr) {
      root = top->left;
      top->left = root->right;
      root->right = top;
    } else {
      root = top->right;
      sum += top->key;
      heap::release(top);
    }
  }
  add_to_answer(sum);
}

static __global__ void sum_trees() {
  word sum = 0;
  for (u32 index = tree_size(); index != 0; --index) sum += tree_key(index);
  add_to_answer(sum);
}

// temporaries: three work arrays in an inner loop, as Fortran's automatic arrays make.
__device__ inline word work_on(u32* a, u32* b, u32* c, u32 length, u32 seed) {
  for (u32 at = 0; at < length; ++at) a[at] = seed + at * at;
  for (u32 at = 0; at < length; ++at) b[at] = a[at] + a[length - 1 - at];
  for (u32 at = 0; at < length; ++at) c[at] = b[at] ^ a[at / 2];
  word sum = 0;
  for (u32 at = 0; at < length; ++at) sum += c[length - 1 - at];
  return sum;
}

template <bool OnHeap>
__global__ void use_temporaries(u32 steps, u32 longest) {
  word sum = 0;
  for (u32 step = 0; step < steps; ++step) {
    const u32 length = 1 + scramble(thread_index() / 4 + step) % longest;
    if constexpr (OnHeap) {
      u32* const a = make<u32>(length);
      u32* const b = make<u32>(length);
      u32* const c = make<u32>(length);
      if (a != nullptr && b != nullptr && c != nullptr) sum += work_on(a, b, c, length, step);
      discard(c);
      discard(b);
      discard(a);
    } else {
      u32 arrays[3][longest_temporary];
      sum += work_on(arrays[0], arrays[1], arrays[2], length, step);
    }
  }
  add_to_answer(sum);
}

// bystander: four walks through a table, which memory's latency bounds. One thread in 65,536
// allocates, so the time shows what the allocator's registers and stack cost the others.
constexpr u32 table_entries = 1U << 20;

template <bool OnHeap>
__global__ void walk_table(const u32* table) {
  u32 places[4];
  for (u32 walk = 0; walk < 4; ++walk) {
    places[walk] = scramble(thread_index() * 4 + walk) % table_entries;
  }
  u32 sum = 0;
  for (u32 hop = 0; hop < 16; ++hop) {
    for (u32& place : places) {
      place = (scramble(place + hop) + table[place]) % table_entries;
      sum += place;
    }
    if (!OnHeap || hop != 7 || thread_index() % 65'536 != 77) continue;
    if (u32* const note = make<u32>()) {
      // Volatile, or the compiler would drop the block.
      *static_cast<volatile u32*>(note) = sum;
      sum = *static_cast<volatile u32*>(note);
      heap::release(note);
    }
  }
  add_to_answer(sum);
}

}  // namespace bench::programs
