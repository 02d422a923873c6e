#include "relink/allocator_code.hpp"

#include <lanemalloc/heap.hpp>

#include "relink/fat_binary.hpp"
#include "relink/stamps.hpp"
#include "relink/tail_calls.hpp"
#include "relink/yields.hpp"

namespace lanemalloc::detail {

std::string_view allocator_machine_image();
std::string_view allocator_callers_image();
std::string_view allocator_ptx_image();

namespace {

std::string entry_of(std::string_view image, std::uint16_t kind, unsigned architecture) {
  if (const auto entry = best_entry(image, kind, architecture)) return entry->contents();
  throw error("lanemalloc: this copy was built with no code for sm_" +
              std::to_string(architecture));
}

}  // namespace

std::string allocator_cubin(unsigned architecture, bool finds_callers) {
  const std::string_view image =
      finds_callers ? allocator_callers_image() : allocator_machine_image();
  std::string code = entry_of(image, fat_entry::machine_code, architecture);
  code = without_yields(cubin(code));
  if (finds_callers) code = with_return_addresses(cubin(code));
  return with_tail_calls(cubin(code));
}

std::string allocator_ptx(unsigned architecture) {
  const std::string text = entry_of(allocator_ptx_image(), fat_entry::ptx, architecture);
  return text.substr(0, text.find('\0'));
}

}  // namespace lanemalloc::detail
