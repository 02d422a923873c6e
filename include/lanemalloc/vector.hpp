// A growable array for device code.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/bulk.hpp>
#include <lanemalloc/heap_ref.hpp>
#include <lanemalloc/malloc_heap.hpp>

namespace lanemalloc {
namespace detail {

// These move the first `used` bytes of a block to one of `bytes`, which is whole chunks. They are
// outlined, so that a unit has one copy of the allocator for all its vectors and all their calls.
LANEMALLOC_OUTLINE inline void* regrow(heap_ref heap, void* block, usize, usize bytes) {
  return heap.realloc(block, bytes);
}

// CUDA's heap has no realloc.
template <class Heap>
LANEMALLOC_OUTLINE void* regrow(Heap heap, void* block, usize used, usize bytes) {
  void* const grown = heap.malloc(bytes);
  if (grown == nullptr || block == nullptr) return grown;
  fill_chunks(static_cast<chunk*>(grown), static_cast<const chunk*>(block),
              round_up(used, sizeof(chunk)) / sizeof(chunk), 0, 1);
  heap.free(block);
  return grown;
}

}  // namespace detail

// One thread uses a vector at a time. Kernels have no exceptions, so each member that may allocate
// returns false if it cannot, and then the vector is as it was.
//
// `Heap` is `heap_ref` or `malloc_heap`. It is a base so that the second takes no room.
template <class T, class Heap = malloc_heap>
class vector : private Heap {
  static_assert(__is_trivially_copyable(T), "lanemalloc: a vector moves its elements as bytes");
  static_assert(alignof(T) <= alignof(detail::chunk), "lanemalloc: blocks are aligned to 16 bytes");

 public:
  using value_type = T;             // the element type
  using size_type = detail::usize;  // std::size_t

  vector() = default;  // empty, on a default-constructed `Heap`
  // An empty vector on `heap`. A move takes the block and the heap, and leaves `other` empty.
  LANEMALLOC_INLINE explicit vector(Heap heap) : Heap(heap) {}
  LANEMALLOC_INLINE vector(vector&& other) noexcept : Heap(other.heap()) { take(other); }
  LANEMALLOC_INLINE vector& operator=(vector&& other) noexcept {
    if (this == &other) return *this;
    heap().free(data_);
    static_cast<Heap&>(*this) = other.heap();
    take(other);
    return *this;
  }
  // A copy could fail, and would have no way to say so: use `append`.
  vector(const vector&) = delete;
  vector& operator=(const vector&) = delete;
  LANEMALLOC_INLINE ~vector() {
    if (data_ != nullptr) heap().free(data_);
  }

  // The heap that the block comes from; then the sizes, as in std::vector.
  [[nodiscard]] LANEMALLOC_INLINE Heap heap() const { return static_cast<const Heap&>(*this); }
  [[nodiscard]] LANEMALLOC_INLINE bool empty() const { return size_ == 0; }
  [[nodiscard]] LANEMALLOC_INLINE size_type size() const { return size_; }
  [[nodiscard]] LANEMALLOC_INLINE size_type capacity() const { return capacity_; }
  // The most elements: low enough that no sum or doubling of sizes overflows.
  [[nodiscard]] LANEMALLOC_INLINE static constexpr size_type max_size() {
    return (~size_type{0} >> 2) / sizeof(T);
  }

  // Element access, as in std::vector. No index is checked, and growth invalidates pointers.
  [[nodiscard]] LANEMALLOC_INLINE T* data() { return data_; }
  [[nodiscard]] LANEMALLOC_INLINE const T* data() const { return data_; }
  [[nodiscard]] LANEMALLOC_INLINE T* begin() { return data_; }
  [[nodiscard]] LANEMALLOC_INLINE const T* begin() const { return data_; }
  [[nodiscard]] LANEMALLOC_INLINE T* end() { return data_ + size_; }
  [[nodiscard]] LANEMALLOC_INLINE const T* end() const { return data_ + size_; }
  LANEMALLOC_INLINE T& operator[](size_type index) { return data_[index]; }
  LANEMALLOC_INLINE const T& operator[](size_type index) const { return data_[index]; }

  // Makes the capacity at least `count`, rounded up to 16 bytes.
  [[nodiscard]] LANEMALLOC_INLINE bool reserve(size_type count) {
    if (count <= capacity_) return true;
    if (count > max_size()) return false;
    const size_type bytes = detail::round_up(count * sizeof(T), sizeof(detail::chunk));
    void* (*const regrow)(Heap, void*, size_type, size_type) = &detail::regrow;
    void* const grown = detail::far(regrow)(heap(), data_, size_ * sizeof(T), bytes);
    if (grown == nullptr) return false;
    data_ = static_cast<T*>(grown);
    capacity_ = bytes / sizeof(T);
    return true;
  }

  // Adds one element, at least doubling the capacity if it is too small.
  [[nodiscard]] LANEMALLOC_INLINE bool push_back(T value) {
    if (size_ == capacity_ && !make_room(1)) return false;
    data_[size_++] = value;
    return true;
  }

  // Adds `count` elements. `values` may point into this vector.
  [[nodiscard]] LANEMALLOC_INLINE bool append(const T* values, size_type count) {
    const size_type own_index =
        (reinterpret_cast<size_type>(values) - reinterpret_cast<size_type>(data_)) / sizeof(T);
    if (!make_room(count)) return false;
    const T* const from = own_index < size_ ? data_ + own_index : values;
    for (size_type index = 0; index < count; ++index) data_[size_ + index] = from[index];
    size_ += count;
    return true;
  }

  // Sets the size, filling new elements with `value`. Shrinking never fails, and keeps the block.
  [[nodiscard]] LANEMALLOC_INLINE bool resize(size_type count, T value = T()) {
    if (count > size_ && !make_room(count - size_)) return false;
    for (size_type index = size_; index < count; ++index) data_[index] = value;
    size_ = count;
    return true;
  }

  LANEMALLOC_INLINE void pop_back() { --size_; }  // needs an element; keeps the block
  LANEMALLOC_INLINE void clear() { size_ = 0; }   // keeps the block

  // Leaves the vector empty, and the block, or null, for the caller to free.
  [[nodiscard]] LANEMALLOC_INLINE T* release() {
    T* const block = data_;
    data_ = nullptr;
    size_ = capacity_ = 0;
    return block;
  }

 private:
  LANEMALLOC_INLINE bool make_room(size_type more) {
    if (more <= capacity_ - size_) return true;
    // A lane that moves its block holds up its wave, and a small block wastes little. So that grows
    // fourfold.
    constexpr size_type small_count = 256 / sizeof(T);
    const size_type ample =
        detail::max_of(2 * capacity_, detail::min_of(4 * capacity_, small_count));
    return more <= max_size() && reserve(detail::max_of(size_ + more, ample));
  }

  LANEMALLOC_INLINE void take(vector& other) {
    size_ = other.size_;
    capacity_ = other.capacity_;
    data_ = other.release();
  }

  T* data_ = nullptr;
  size_type size_ = 0;
  size_type capacity_ = 0;
};

}  // namespace lanemalloc
