// An ordinary program for the GPU. Its threads build one hash table of linked nodes, of 1.25 GiB
// unless it is given another number of keys, and check it. Nothing tells the heap that size.
//
//     lanemalloc cc examples/standalone.cpp --arch sm_90 -o standalone.img
//     lanemalloc exec --blocks 256 --threads 256 standalone.img [KEYS]
#include <lanemalloc/program.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

struct node {
  node* next;
  size_t key;
  char text[48];
};

class table {
 public:
  // On one thread, before main.
  table() : buckets_(static_cast<node**>(calloc(bucket_count, sizeof(node*)))) { assert(buckets_); }
  table(const table&) = delete;
  table& operator=(const table&) = delete;
  ~table() { free(buckets_); }

  void insert(node* added) {
    node** const bucket = bucket_of(added->key);
    added->next = __atomic_load_n(bucket, __ATOMIC_RELAXED);
    // The release pairs with the acquire in find().
    while (!__atomic_compare_exchange_n(bucket, &added->next, added, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
    }
  }

  [[nodiscard]] const node* find(size_t key) const {
    const node* at = __atomic_load_n(bucket_of(key), __ATOMIC_ACQUIRE);
    while (at != nullptr && at->key != key) at = at->next;
    return at;
  }

  static constexpr size_t bucket_count = size_t{1} << 23;

 private:
  [[nodiscard]] node** bucket_of(size_t key) const {
    return buckets_ + ((key * 0x9e3779b97f4a7c15U >> 32) % bucket_count);
  }

  node** buckets_;
};

table numbers;
size_t found_keys;

void spell(size_t key, char* text) {
  for (; key != 0; key /= 26) *text++ = static_cast<char>('a' + (key % 26));
  *text = '\0';
}

// On one thread, after main.
void report() {
  printf("the table has %zu nodes, in %.2f GiB\n", found_keys,
         static_cast<double>(found_keys * sizeof(node)) / (1 << 30));
}

}  // namespace

int main(int argc, char** argv) {
  const size_t keys = argc > 1 ? strtoull(argv[1], nullptr, 10) : size_t{20} << 20;
  const size_t first = lanemalloc_thread_rank();
  const size_t step = lanemalloc_thread_count();
  if (first == 0) atexit(report);

  for (size_t key = first; key < keys; key += step) {
    node* const added = new node{nullptr, key, {}};
    spell(key, added->text);
    numbers.insert(added);
  }

  size_t found = 0;
  for (size_t key = first; key < keys; key += step, ++found) {
    char expected[sizeof(node::text)];
    spell(key, expected);
    const node* const entry = numbers.find(key);
    assert(entry != nullptr && strcmp(entry->text, expected) == 0);
  }
  __atomic_fetch_add(&found_keys, found, __ATOMIC_RELAXED);
}
