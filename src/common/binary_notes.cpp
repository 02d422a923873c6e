#include "common/binary_notes.hpp"

#include <link.h>

#include <cstdint>
#include <cstring>
#include <span>

namespace lanemalloc::detail {
namespace {

constexpr char note_name[] = "lanemalloc";

void* find_in_segment(unsigned note_type, char* note, std::size_t bytes, std::size_t alignment) {
  const auto padded = [alignment](std::size_t n) { return (n + alignment - 1) & ~(alignment - 1); };
  ElfW(Nhdr) header;
  while (bytes >= sizeof header) {
    std::memcpy(&header, note, sizeof header);
    const std::size_t payload = padded(sizeof header + header.n_namesz);
    const std::size_t length = padded(payload + header.n_descsz);
    if (length > bytes) break;

    std::int32_t distance = 0;
    if (header.n_type == note_type && header.n_namesz == sizeof note_name &&
        header.n_descsz == sizeof distance &&
        std::memcmp(note + sizeof header, note_name, sizeof note_name) == 0) {
      std::memcpy(&distance, note + payload, sizeof distance);
      return note + payload + distance;
    }
    note += length;
    bytes -= length;
  }
  return nullptr;
}

void* find_in_binary(unsigned note_type, const dl_phdr_info& binary) {
  for (const ElfW(Phdr) & segment : std::span(binary.dlpi_phdr, binary.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    char* start = reinterpret_cast<char*>(binary.dlpi_addr + segment.p_vaddr);
    if (void* found =
            find_in_segment(note_type, start, segment.p_memsz, segment.p_align == 8 ? 8 : 4)) {
      return found;
    }
  }
  return nullptr;
}

// glibc holds one recursive lock throughout dl_iterate_phdr. `step` returns true to stop.
template <class Step>
void iterate_binaries(Step step) {
  dl_iterate_phdr([](dl_phdr_info* binary, std::size_t,
                     void* erased) { return (*static_cast<Step*>(erased))(*binary) ? 1 : 0; },
                  &step);
}

}  // namespace

void with_binaries_locked(const std::function<void()>& action) {
  iterate_binaries([&](const dl_phdr_info&) {
    action();
    return true;
  });
}

void for_each_noted_binary(unsigned note_type,
                           const std::function<void(const char*, void*)>& visit) {
  iterate_binaries([&](const dl_phdr_info& binary) {
    if (void* variable = find_in_binary(note_type, binary)) visit(binary.dlpi_name, variable);
    return false;
  });
}

}  // namespace lanemalloc::detail
