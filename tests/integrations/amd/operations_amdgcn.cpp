// Each of the platform's orderings in a function of its own.
// `check-operations` compares their instructions with operations.txt.
#include <lanemalloc/platform/amdgcn.hpp>

using lanemalloc::detail::order;
using lanemalloc::detail::scope;
using lanemalloc::detail::u32;
using lanemalloc::detail::u64;
using gpu = lanemalloc::detail::amdgcn_platform;

// NOLINTBEGIN(bugprone-macro-parentheses,readability-non-const-parameter,misc-const-correctness)
#define OPERATION(name, Word, statement)         \
  extern "C" Word name(Word* word, Word value) { \
    statement;                                   \
    return value;                                \
  }

OPERATION(peek, u32, value = gpu::peek(word))
OPERATION(load, u32, value = gpu::load(word, order::relaxed))
OPERATION(load_acquire, u64, value = gpu::load(word, order::acquire))
OPERATION(load_system, u32, value = gpu::load(word, order::relaxed, scope::system))
OPERATION(load_acquire_system, u32, value = gpu::load(word, order::acquire, scope::system))
OPERATION(store, u32, gpu::store(word, value, order::relaxed))
OPERATION(store_release, u64, gpu::store(word, value, order::release))
OPERATION(store_system, u64, gpu::store(word, value, order::relaxed, scope::system))
OPERATION(store_release_system, u32, gpu::store(word, value, order::release, scope::system))
OPERATION(add, u64, value = gpu::fetch_add(word, value, order::relaxed))
OPERATION(or_acquire, u32, value = gpu::fetch_or(word, value, order::acquire))
OPERATION(max_release, u64, value = gpu::fetch_max(word, value, order::release))
OPERATION(exchange_acq_rel, u64, value = gpu::exchange(word, value, order::acq_rel))
OPERATION(compare_acq_rel, u64, value = gpu::compare_exchange(word, u64{1}, value, order::acq_rel))
OPERATION(fence_then_and, u32, gpu::release_fence();
          value = gpu::fetch_and(word, value, order::fenced))
OPERATION(shuffle, u32, value = gpu::shuffle(~u64{0}, value, gpu::peek(word)))
// NOLINTEND(bugprone-macro-parentheses,readability-non-const-parameter,misc-const-correctness)
