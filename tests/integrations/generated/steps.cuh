// The steps of generated kernels that allocate and free. Any set of threads may take them.
#pragma once

#include "thread.cuh"

namespace generated {

// CUDA's heap has only malloc, free and an aligned malloc.
#ifdef WHOLE_MALLOC_FAMILY
INLINE void* take_zeroed(unsigned bytes) { return calloc(bytes / 4, 4); }
INLINE void* take_aligned(unsigned alignment, unsigned bytes) {
  return aligned_alloc(alignment, bytes);
}
INLINE void* take_again(const block& old, unsigned bytes) { return realloc(old.words, bytes); }
#else
INLINE void* take_aligned(unsigned alignment, unsigned bytes) {
  return __nv_aligned_device_malloc(bytes, alignment);
}
#ifdef MOCK_MALLOC_FAMILY
// One call each, as above, so that the assembler is given the same shape of code for CUDA's heap.
// These neither zero nor copy: only whether a kernel crashes means anything.
INLINE void* take_zeroed(unsigned bytes) { return take_aligned(16, bytes); }
INLINE void* take_again(const block& /*old*/, unsigned bytes) { return take_aligned(16, bytes); }
#else
INLINE void* take_zeroed(unsigned bytes) {
  void* const memory = malloc(bytes);
  return memory == nullptr ? nullptr : memset(memory, 0, bytes);
}
INLINE void* take_again(const block& old, unsigned bytes) {
  auto* const words = static_cast<unsigned*>(malloc(bytes));
  if (words == nullptr) return nullptr;
  for_each_mark(old.count, [&](unsigned index) {
    if (index < bytes / 4) words[index] = old.words[index];
  });
  free(old.words);
  return words;
}
#endif
#endif

enum class form : unsigned char { plain, zeroed, aligned, array };

template <form Form>
INLINE block take(thread& t, unsigned bytes) {
  const unsigned alignment = Form == form::aligned ? 32U << t.below(5) : 16;
  void* memory = nullptr;
  if constexpr (Form == form::plain) memory = malloc(bytes);
  if constexpr (Form == form::zeroed) memory = take_zeroed(bytes);
  if constexpr (Form == form::aligned) memory = take_aligned(alignment, bytes);
  if constexpr (Form == form::array) memory = new unsigned[bytes / 4];
  t.expect(reinterpret_cast<std::uintptr_t>(memory) % alignment == 0, misaligned);
  if (Form == form::zeroed && memory != nullptr) {
    for_each_mark(bytes / 4, [&](unsigned index) {
      t.expect(static_cast<const unsigned*>(memory)[index] == 0, not_zeroed);
    });
  }
  return marked(t, memory, bytes);
}

// Lanes that hold no block free a null pointer.
INLINE void release(thread& t, block& held) {
  check(t, held);
  free(held.words);
  held = {};
}

INLINE void release_both(thread& t, block& first, block& second) {
  while (first.words != nullptr || second.words != nullptr) {
    release(t, first);
    first = second;
    second = {};
  }
}

template <form Form>
INLINE void renew(thread& t, block& held, unsigned bytes) {
  release(t, held);
  held = take<Form>(t, bytes);
}

INLINE void resize(thread& t, block& held, unsigned bytes) {
  void* const memory = take_again(held, bytes);
  if (memory != nullptr)
    check(t, {static_cast<unsigned*>(memory), held.count, held.tag}, bytes / 4);
  held = marked(t, memory, bytes);
}

// A block that every way out of its scope frees.
template <form Form>
class temporary {
 public:
  INLINE temporary(thread& t, unsigned bytes) : t_(&t), held_(take<Form>(t, bytes)) {}
  temporary(const temporary&) = delete;
  temporary& operator=(const temporary&) = delete;
  INLINE ~temporary() {
    check(*t_, held_);
    if constexpr (Form == form::array) {
      delete[] held_.words;
    } else {
      free(held_.words);
    }
  }

 private:
  thread* t_;
  block held_;
};

INLINE node* make_node(thread& t, node* right, unsigned key) {
  auto* const made = static_cast<node*>(malloc(sizeof(node)));
  if (t.expect(made != nullptr, null_block)) *made = {nullptr, right, key};
  return made;
}

// Frees a tree by rotating it into a list, so lanes reach free() at different turns of one loop.
// Returns the sum of its keys.
INLINE unsigned take_apart(node* root) {
  unsigned sum = 0;
  while (root != nullptr) {
    node* const top = root;
    if (top->left != nullptr) {
      root = top->left;
      top->left = root->right;
      root->right = top;
      continue;
    }
    root = top->right;
    sum += top->key;
    free(top);
  }
  return sum;
}

INLINE void tree(thread& t, unsigned most_nodes) {
  node* root = nullptr;
  unsigned sum = 0;
  for (unsigned left = t.below(most_nodes + 1); left != 0; --left) {
    const unsigned key = t.next();
    node** link = &root;
    while (*link != nullptr) link = key < (*link)->key ? &(*link)->left : &(*link)->right;
    *link = make_node(t, nullptr, key);
    sum += key;
  }
  t.expect(take_apart(root) == sum, wrong_structure);
}

// Pushes and pops at random, so some lanes allocate while others free.
INLINE void list(thread& t, unsigned most_nodes) {
  node* head = nullptr;
  for (unsigned left = t.below(most_nodes + 1); left != 0 || head != nullptr;) {
    if (left != 0 && (head == nullptr || t.chance(2))) {
      head = make_node(t, head, mix(left--));
    } else {
      node* const top = head;
      head = top->right;
      t.note(top->key);
      free(top);
    }
  }
}

struct shape {
  shape() = default;
  shape(const shape&) = delete;
  shape& operator=(const shape&) = delete;
  // NOLINTNEXTLINE(modernize-use-equals-default): nvcc ignores __device__ on a defaulted one
  __device__ virtual ~shape() {}
  __device__ virtual unsigned use(thread& t) = 0;
};

struct flat_shape final : shape {
  __device__ unsigned use(thread& t) override { return t.next(); }
};

struct deep_shape final : shape {
  __device__ explicit deep_shape(thread& t) : body(t, t.size_up_to(200)) {}
  __device__ unsigned use(thread& t) override {
    const temporary<form::plain> scratch(t, 32);
    return 1;
  }

  temporary<form::array> body;
};

inline OUTLINE shape* make_shape(thread& t) {
  if (t.chance(2)) return new flat_shape;
  return new deep_shape(t);
}

INLINE void shapes(thread& t, unsigned most_shapes) {
  for (unsigned left = t.below(most_shapes + 1); left != 0; --left) {
    shape* const made = make_shape(t);
    if (t.expect(made != nullptr, null_block)) t.note(made->use(t));
    delete made;
  }
}

using step = void (*)(thread&, shared_state&, unsigned);

inline OUTLINE void idle(thread& t, shared_state& /*shared*/, unsigned levels) { t.note(levels); }

INLINE step through_pointer(thread& t, step usual) { return t.chance(4) ? idle : usual; }

// A lane that loses the race frees its node and makes another.
INLINE void push_with_retry(thread& t, shared_state& shared, unsigned key) {
  u64* const head = &shared.stacks[t.below(shared_state::stack_count)];
  for (;;) {
    const u64 seen = atomicAdd(head, 0);
    node* const made = make_node(t, reinterpret_cast<node*>(seen), key);
    __threadfence_block();
    if (made == nullptr || atomicCAS(head, seen, reinterpret_cast<u64>(made)) == seen) return;
    free(made);
  }
}

// The rest of the warp may spin while one lane is in the allocator.
INLINE void swap_under_lock(thread& t, shared_state& shared, unsigned bytes) {
  if (!t.chance(8)) return;
  while (atomicCAS(&shared.lock, 0, 1) != 0) __nanosleep(200);
  __threadfence_block();
  free(shared.guarded);
  shared.guarded = malloc(bytes);
  t.expect(shared.guarded != nullptr, null_block);
  __threadfence_block();
  atomicExch(&shared.lock, 0);
}

// By every thread of the block. Frees what the last two have left.
INLINE void empty(thread& t, shared_state& shared) {
  __syncthreads();
  if (threadIdx.x < shared_state::stack_count) {
    t.note(take_apart(reinterpret_cast<node*>(shared.stacks[threadIdx.x])));
  } else if (threadIdx.x == shared_state::stack_count) {
    free(shared.guarded);
  }
}

}  // namespace generated
