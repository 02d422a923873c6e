#include <lanemalloc/openmp.h>

#include <map>
#include <mutex>

#include "common/c_errors.hpp"
#include "common/immortal.hpp"
#include "heap/c_heap.hpp"
#include "openmp/attach.hpp"

namespace {

using lanemalloc::detail::guarded;
namespace openmp = lanemalloc::detail::openmp;

struct borrowed_handles {
  std::mutex mutex;
  std::map<const lanemalloc::heap*, lanemalloc_heap> by_heap;
};

}  // namespace

int lanemalloc_omp_begin(int device_num, lanemalloc_meaning meaning) {
  return guarded(-1, [&] {
    openmp::begin_meaning(device_num, meaning);
    return 0;
  });
}

int lanemalloc_omp_end(int device_num) {
  return guarded(-1, [&] {
    openmp::end_meaning(device_num);
    return 0;
  });
}

lanemalloc_heap* lanemalloc_omp_heap(int device_num, lanemalloc_meaning meaning) {
  return guarded<lanemalloc_heap*>(nullptr, [&] {
    const lanemalloc::heap& heap = openmp::heap_for(device_num, meaning);
    auto& handles = lanemalloc::detail::immortal<borrowed_handles>();
    const std::scoped_lock lock(handles.mutex);
    return &handles.by_heap.try_emplace(&heap, lanemalloc_heap{.heap = heap, .owned = nullptr})
                .first->second;
  });
}
