// An anonymous mapping of the process's own.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <lanemalloc/heap.hpp>
#include <string>

namespace lanemalloc::detail {

class host_pages {
 public:
  host_pages(std::size_t bytes, int protection)
      : start_(mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        bytes_(bytes) {
    if (start_ == MAP_FAILED) {
      throw error("lanemalloc: the system refused " + std::to_string(bytes) +
                  " bytes of address space; see `ulimit -v`");
    }
  }
  host_pages(const host_pages&) = delete;
  host_pages& operator=(const host_pages&) = delete;
  ~host_pages() { munmap(start_, bytes_); }

  [[nodiscard]] void* start() const { return start_; }

 private:
  void* start_;
  std::size_t bytes_;
};

}  // namespace lanemalloc::detail
