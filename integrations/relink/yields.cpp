#include "relink/yields.hpp"

#include "common/bytes.hpp"
#include "relink/instruction.hpp"

namespace lanemalloc::detail {
namespace {

bool is_code(std::string_view section) { return section.starts_with(".text."); }

// allocator.cu's other functions are weak, and so may be the program's own.
bool is_allocator_code(std::string_view section) {
  return section.starts_with(".text.lanemalloc_malloc") ||
         section.starts_with(".text.lanemalloc_free") ||
         section == ".text.__cuda_syscall_aligned_malloc" ||
         (is_code(section) && section.find("lanemalloc_relinked") != std::string_view::npos);
}

// It waits and stalls as `old` did.
instruction no_operation_in_place_of(instruction old) {
  constexpr std::uint64_t operands = (std::uint64_t{1} << 41) - 1;
  return {.low = 0x7918, .high = old.high & ~operands};
}

std::string without_yields_in(const cubin& code, bool (*is_chosen)(std::string_view section)) {
  std::string out(code.bytes());
  for (std::uint32_t section = 1; section < code.section_count(); ++section) {
    if (!is_chosen(code.name_of(section))) continue;
    std::uint64_t offset = code.section(section).sh_offset;
    for (const instruction each : read_all<instruction>(code.contents(section))) {
      if (each.is_yield()) write_at(out, offset, no_operation_in_place_of(each));
      offset += sizeof each;
    }
  }
  return out;
}

}  // namespace

std::string without_yields(const cubin& allocator) { return without_yields_in(allocator, is_code); }

std::string without_allocators_yields(const cubin& program) {
  return without_yields_in(program, is_allocator_code);
}

}  // namespace lanemalloc::detail
