// For libFuzzer: see ./fuzz. Any bytes must be read, bound or refused, and nothing else.
#include <array>
#include <cstdint>
#include <cstdlib>
#include <filesystem>

#include "common/bytes.hpp"
#include "common/file.hpp"
#include "relink/bind.hpp"
#include "relink/fat_binary.hpp"
#include "relink/function_table.hpp"
#include "relink/line_table.hpp"
#include "relink/module_image.hpp"
#include "relink/ptx.hpp"
#include "relink/stamps.hpp"
#include "relink/yields.hpp"

namespace lanemalloc::detail {
namespace {

void try_binding(const std::string& bytes) {
  const auto sample = [](const char* name) {
    const auto path = std::filesystem::path(__FILE__).replace_filename("samples") / name;
    return read_file(path.c_str()).value_or("");
  };
  static const std::array allocators{sample("allocator90.cubin"), sample("allocator120.cubin")};
  if (allocators[0].empty() || allocators[1].empty()) std::abort();
  const cubin program(bytes);
  const cubin allocator(allocators[program.forms().size() - 1]);
  const std::array bound{bind_allocator(program, allocator)};
  audit_binding(program, cubin(bound[0]), stack_bytes_of(allocator));

  // What has passed the audit holds all of the program, and is on the allocator alone.
  heap_use use;
  use.add({.type = link_input::cubin, .bytes = bound[0]});
  const std::size_t header = sizeof(Elf64_Ehdr);
  if (use.has_imports || bound[0].compare(header, bytes.size() - header, bytes, header) != 0 ||
      fat_entries(make_fat_binary(bound)).size() != 1) {
    std::abort();
  }
}

void try_lines(const std::string& bytes) {
  const cubin file(bytes);
  const line_table table(file);
  for (std::uint32_t section = 0; section < 64; ++section) {
    for (std::uint64_t offset = 0; offset < 1024; offset += 48) {
      for (const source_line& each : table.at(section, offset)) {
        if (each.file.empty()) std::abort();
      }
    }
  }
}

void try_stamps(const std::string& bytes) try {
  const cubin file(bytes);
  code_sites sites;
  if (without_yields(file).size() != file.bytes().size()) std::abort();
  if (with_stamps(file, sites).size() < bytes.size()) std::abort();
  for (const std::uint32_t each : callers_of_the_heap(file)) {
    if (each >= file.symbols().size()) std::abort();
  }
  if (without_allocators_yields(file).size() != file.bytes().size()) std::abort();
} catch (const unreadable_image&) {
  return;
}

void try_image(std::string_view bytes, unsigned architecture) {
  const module_image image = image_in(bytes);
  if (image.code.size() > bytes.size()) std::abort();
  is_plainly_idle(image, architecture);
  for (const link_input& part : chosen_parts(image, architecture)) {
    heap_use use;
    use.add(part);
    if (part.type != link_input::cubin || architecture != 90) continue;
    try_stamps(part.bytes);
    try_lines(part.bytes);
    try_binding(part.bytes);
  }
  for (const link_input& part : linkable_parts(image, architecture)) {
    ptx_target_suffix(part.bytes);
    with_register_limits(part.bytes, [](std::string_view name) { return name.size(); });
  }
}

}  // namespace
}  // namespace lanemalloc::detail

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  for (const unsigned architecture : {52, 90, 103}) {
    try {
      lanemalloc::detail::try_image({reinterpret_cast<const char*>(data), size}, architecture);
    } catch (const lanemalloc::detail::unreadable_image&) {
      continue;
    }
  }
  return 0;
}
