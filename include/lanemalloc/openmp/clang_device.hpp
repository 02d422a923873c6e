// Replaces malloc and new in clang's target regions, for C and C++ alike. `lanemalloc flags`
// compiles this into an object, and the device's link binds every caller to it, OpenMP's runtime
// included.

// Renamed, because the program may hold another version of the allocator's templates.
#define lanemalloc lanemalloc_openmp
// clang assembles OpenMP's functions one by one, as -rdc=true does, so the allocator's calls can be
// direct. Then the linker can work out each kernel's stack.
#define __CUDACC_RDC__
#include <lanemalloc/openmp/handover.h>

#include <lanemalloc/openmp/bound_heaps.hpp>
#include <lanemalloc/openmp/early_blocks.hpp>

#if defined(LANEMALLOC_NVPTX) || defined(LANEMALLOC_AMDGCN)
#define LANEMALLOC_OMP_GPU
#else
#include <dlfcn.h>

extern "C" {
void* __libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void* block);

int __kmpc_global_thread_num(void* location);
void* __kmpc_alloc(int thread, size_t bytes, size_t allocator);
void* __kmpc_calloc(int thread, size_t count, size_t bytes, size_t allocator);
void* __kmpc_aligned_alloc(int thread, size_t alignment, size_t bytes, size_t allocator);
void* __kmpc_realloc(int thread, void* block, size_t bytes, size_t allocator, size_t old_allocator);
void __kmpc_free(int thread, void* block, size_t allocator);
}
#endif

#pragma omp begin declare target device_type(nohost)
namespace lanemalloc::detail {
namespace {

LANEMALLOC_INLINE bound_heaps heaps() { return bound_heaps(lanemalloc_omp_bound); }

LANEMALLOC_INLINE bool is_bound() { return heaps().for_new_blocks().handle() != nullptr; }

// Constructors run before there is a heap. Code on the host's target also meets other blocks of the
// C library.
#ifdef LANEMALLOC_OMP_GPU
early_blocks early;

LANEMALLOC_INLINE bool is_foreign(const void* block) { return early.covers(block); }
LANEMALLOC_OUTLINE void* foreign_block(usize alignment, usize bytes) {
  return early.allocate(alignment, bytes);
}
LANEMALLOC_INLINE usize foreign_size(void* block) { return early_blocks::size_of(block); }
LANEMALLOC_INLINE void foreign_release(void* /*block*/) {}
#define LANEMALLOC_ON_CPU_IF(condition, call)
#else
bool is_foreign(const void* block) { return heaps().is_foreign(block); }
void* foreign_block(usize alignment, usize bytes) { return __libc_memalign(alignment, bytes); }
// By its plain name, malloc_usable_size would be our own function here.
usize foreign_size(void* block) {
  return reinterpret_cast<usize (*)(void*)>(dlsym(RTLD_DEFAULT, "malloc_usable_size"))(block);
}
void foreign_release(void* block) { __libc_free(block); }
#define LANEMALLOC_ON_CPU_IF(condition, call) \
  if (condition) return call
#endif

LANEMALLOC_OUTLINE void* allocate(usize bytes) {
  return is_bound() ? heaps().for_new_blocks().malloc(bytes) : foreign_block(16, bytes);
}

LANEMALLOC_OUTLINE void* allocate_zeroed(usize count, usize bytes) {
  if (is_bound()) return heaps().for_new_blocks().calloc(count, bytes);
  usize all = 0;
  void* const block = __builtin_mul_overflow(count, bytes, &all) ? nullptr : foreign_block(16, all);
  return block == nullptr ? nullptr : __builtin_memset(block, 0, all);
}

LANEMALLOC_OUTLINE void* allocate_aligned(usize alignment, usize bytes) {
  return is_bound() ? heaps().for_new_blocks().aligned_alloc(alignment, bytes)
                    : foreign_block(alignment, bytes);
}

LANEMALLOC_OUTLINE void release(void* block) {
  if (is_foreign(block)) return foreign_release(block);
  heaps().owner_of(block).free(block);
}

LANEMALLOC_OUTLINE usize usable_size(void* block) {
  return is_foreign(block) ? foreign_size(block) : heaps().owner_of(block).usable_size(block);
}

LANEMALLOC_OUTLINE void* reallocate(void* block, usize bytes) {
  if (block == nullptr) return allocate(bytes);
  if (!is_foreign(block)) return heaps().owner_of(block).realloc(block, bytes);
  // A foreign block was not made in a per-region scope, so it must not be freed with one.
  void* const moved = is_bound() ? heaps().per_device().malloc(bytes) : foreign_block(16, bytes);
  if (moved == nullptr) return nullptr;
  __builtin_memcpy(moved, block, min_of(bytes, foreign_size(block)));
  foreign_release(block);
  return moved;
}

// OpenMP's own allocators have small handles. One that the program made has traits to honour.
constexpr usize last_predefined_allocator = 8;

LANEMALLOC_INLINE bool is_served(usize allocator) { return allocator <= last_predefined_allocator; }

// On the host's target, the runtime serves what the heap does not.
#define LANEMALLOC_LEAVE_TO_RUNTIME(allocator, function, ...) \
  LANEMALLOC_ON_CPU_IF(!is_served(allocator) || !is_bound(),  \
                       function(__kmpc_global_thread_num(nullptr), __VA_ARGS__, allocator))

LANEMALLOC_INLINE void* openmp_allocate(usize bytes, usize allocator) {
  LANEMALLOC_LEAVE_TO_RUNTIME(allocator, __kmpc_alloc, bytes);
  return is_served(allocator) && bytes != 0 ? allocate(bytes) : nullptr;
}

LANEMALLOC_INLINE void* openmp_allocate_zeroed(usize count, usize bytes, usize allocator) {
  LANEMALLOC_LEAVE_TO_RUNTIME(allocator, __kmpc_calloc, count, bytes);
  return is_served(allocator) && count != 0 && bytes != 0 ? allocate_zeroed(count, bytes) : nullptr;
}

LANEMALLOC_INLINE void* openmp_allocate_aligned(usize alignment, usize bytes, usize allocator) {
  LANEMALLOC_LEAVE_TO_RUNTIME(allocator, __kmpc_aligned_alloc, alignment, bytes);
  return is_served(allocator) && bytes != 0 ? allocate_aligned(alignment, bytes) : nullptr;
}

LANEMALLOC_INLINE void* openmp_allocate_aligned_zeroed(usize alignment, usize count, usize bytes,
                                                       usize allocator) {
  usize all = 0;
  if (__builtin_mul_overflow(count, bytes, &all)) return nullptr;
  void* const block = openmp_allocate_aligned(alignment, all, allocator);
  return block == nullptr ? nullptr : __builtin_memset(block, 0, all);
}

LANEMALLOC_INLINE void openmp_release(void* block, [[maybe_unused]] usize allocator) {
  LANEMALLOC_ON_CPU_IF(is_foreign(block),
                       __kmpc_free(__kmpc_global_thread_num(nullptr), block, allocator));
  release(block);
}

// The host's runtime must not be given our blocks.
LANEMALLOC_INLINE void* openmp_reallocate(void* block, usize bytes, usize allocator,
                                          [[maybe_unused]] usize old_allocator) {
  if (block == nullptr) return openmp_allocate(bytes, allocator);
  LANEMALLOC_ON_CPU_IF(is_foreign(block), __kmpc_realloc(__kmpc_global_thread_num(nullptr), block,
                                                         bytes, allocator, old_allocator));
  if (is_served(allocator) && bytes != 0) return reallocate(block, bytes);
  void* const moved = openmp_allocate(bytes, allocator);
  if (moved != nullptr) __builtin_memcpy(moved, block, min_of(bytes, usable_size(block)));
  if (moved != nullptr || bytes == 0) release(block);
  return moved;
}

}  // namespace

// They are inlined at the link, so that no function is left under the name `malloc` or `free`:
// ptxas would take it to leave the upper registers alone. The label keeps the host's functions out
// of it.
#define LANEMALLOC_DEFINE(attributes, result, symbol, parameters, call)                        \
  __attribute__((always_inline,                                                                \
                 visibility("hidden"))) attributes result as_##symbol parameters asm(#symbol); \
  result as_##symbol parameters { return call; }
// The program's own definition, or the runtime's, takes the place of one of these.
#define LANEMALLOC_PROVIDE(...) LANEMALLOC_DEFINE(__attribute__((weak)), __VA_ARGS__)

// On AMD's GPUs the runtime has a weak `malloc` and `free`, which must lose.
LANEMALLOC_DEFINE(, void*, malloc, (usize bytes), allocate(bytes))
LANEMALLOC_DEFINE(, void, free, (void* block), release(block))
LANEMALLOC_PROVIDE(void*, realloc, (void* block, usize bytes), reallocate(block, bytes))
LANEMALLOC_OMP_COMMON_FUNCTIONS(LANEMALLOC_PROVIDE)

LANEMALLOC_PROVIDE(void*, omp_alloc, (usize bytes, usize allocator),
                   openmp_allocate(bytes, allocator))
LANEMALLOC_PROVIDE(void*, omp_calloc, (usize count, usize bytes, usize allocator),
                   openmp_allocate_zeroed(count, bytes, allocator))
LANEMALLOC_PROVIDE(void*, omp_aligned_alloc, (usize alignment, usize bytes, usize allocator),
                   openmp_allocate_aligned(alignment, bytes, allocator))
LANEMALLOC_PROVIDE(void*, omp_aligned_calloc,
                   (usize alignment, usize count, usize bytes, usize allocator),
                   openmp_allocate_aligned_zeroed(alignment, count, bytes, allocator))
LANEMALLOC_PROVIDE(void*, omp_realloc, (void* block, usize bytes, usize to, usize from),
                   openmp_reallocate(block, bytes, to, from))
LANEMALLOC_PROVIDE(void, omp_free, (void* block, usize allocator), openmp_release(block, allocator))
#ifdef LANEMALLOC_OMP_GPU
__attribute__((weak)) extern const char nothrow asm("_ZSt7nothrow") = 0;
// libstdc++'s vectors call these to throw, and a GPU has no C++ runtime.
LANEMALLOC_PROVIDE(void, _ZSt17__throw_bad_allocv, (), __builtin_trap())
LANEMALLOC_PROVIDE(void, _ZSt28__throw_bad_array_new_lengthv, (), __builtin_trap())
LANEMALLOC_PROVIDE(void, _ZSt20__throw_length_errorPKc, (const char*), __builtin_trap())
#endif

}  // namespace lanemalloc::detail
#pragma omp end declare target
