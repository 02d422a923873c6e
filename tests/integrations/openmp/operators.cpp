// The forms of new and delete.
#include <array>
#include <cstdint>
#include <new>
#include <vector>

#include "scenes.h"

namespace {

struct alignas(256) wide {
  int value;
};

struct objects {
  int* single;
  int* array;
  wide* aligned;
  wide* aligned_array;
  int* without_throwing;
};

constexpr int object_count = 1000;

// A region that named `std::nothrow` itself would map it, and write it back. GCC's device has none.
int* without_throwing(int value) {
#ifdef __clang__
  return new (std::nothrow) int(value);
#else
  return new (std::nothrow_t{}) int(value);
#endif
}

}  // namespace

void use_operators() {
  static std::array<objects, object_count> storage;
  objects* const all = storage.data();
#pragma omp target teams distribute parallel for map(from : all[ : object_count])
  for (int index = 0; index < object_count; ++index) {
    all[index] = {new int(index), new int[1 + index](), new wide{index}, new wide[3](),
                  without_throwing(index)};
  }
  EXPECT(live_blocks(0, LANEMALLOC_PER_DEVICE) == 5UL * object_count);
  for (const objects& each : storage) {
    EXPECT(reinterpret_cast<std::uintptr_t>(each.aligned) % alignof(wide) == 0);
    EXPECT(reinterpret_cast<std::uintptr_t>(each.aligned_array) % alignof(wide) == 0);
  }

  int faults = 0;
#pragma omp target teams distribute parallel for map(to : all[ : object_count]) \
    reduction(+ : faults)
  for (int index = 0; index < object_count; ++index) {
    const objects each = all[index];
    if (*each.single != index || each.array[index] != 0 || each.aligned->value != index ||
        *each.without_throwing != index) {
      ++faults;
    }
    delete each.single;
    delete[] each.array;
    delete each.aligned;
    delete[] each.aligned_array;
    delete each.without_throwing;
  }
  EXPECT(faults == 0);
}

// The heap's limit is lower than any of these.
void fail_in_new() {
  constexpr std::size_t count = std::size_t{64} << 20;
  using large = std::array<char, count>;
  int seen = 0;
  void* kept[4];
#pragma omp target map(tofrom : seen) map(from : kept)
  {
    kept[0] = new float[count];
    kept[1] = new large();
    kept[2] = new wide[count / 8];
    kept[3] = new (std::nothrow_t{}) large;
    for (const void* const made : kept) seen += made == nullptr ? 1 : 0;
  }
  EXPECT(seen == 4);
}

// GCC runs no constructors on the device.
#ifdef __clang__
struct table {
  table() noexcept
      : cells(static_cast<int*>(calloc(100, sizeof(int)))), first(new (std::nothrow) wide{7}) {
    if (cells != nullptr) cells[99] = 5;
  }

  int* cells;
  wide* first;
};

#pragma omp declare target
table made_at_start;
#pragma omp end declare target

void use_constructors() {
  bool is_intact = false;
#pragma omp target map(from : is_intact)
  {
    table& own = made_at_start;
    void* const grown = realloc(own.cells, 1000 * sizeof(int));
    own.cells = static_cast<int*>(grown);
    is_intact = own.cells[0] == 0 && own.cells[99] == 5 && own.first->value == 7 &&
                reinterpret_cast<std::uintptr_t>(own.first) % alignof(wide) == 0;
    delete own.first;
  }
  EXPECT(is_intact);
  EXPECT(live_blocks(0, LANEMALLOC_PER_DEVICE) == 1);
#pragma omp target
  free(made_at_start.cells);
}

namespace {

// Its size is not known to the compiler, which so keeps the library's checks of it.
int last_of_a_vector(int count) {
  std::vector<int> grown;
  grown.reserve(count);
  for (int value = 0; value <= count; ++value) grown.push_back(value);
  return grown.back();
}

}  // namespace

void use_vectors() {
  int faults = 0;
#pragma omp target teams distribute parallel for reduction(+ : faults)
  for (int index = 0; index < object_count; ++index) {
    if (last_of_a_vector(index) != index) ++faults;
  }
  EXPECT(faults == 0);
}
#endif
