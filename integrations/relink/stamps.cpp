#include "relink/stamps.hpp"

#include <algorithm>
#include <lanemalloc/platform/caller.hpp>
#include <utility>

#include "common/bytes.hpp"
#include "common/source_names.hpp"
#include "relink/function_table.hpp"
#include "relink/instruction.hpp"
#include "relink/line_table.hpp"

namespace lanemalloc::detail {
namespace {

// allocator.cu reads two special registers that it has no other use for.
constexpr unsigned read_special_register = 0x919;
constexpr unsigned for_return_address = 0x3b;
constexpr unsigned for_kernel_address = 0x3c;

constexpr std::uint64_t return_register = 20;
constexpr std::uint64_t zero_register = 255;
// On this GPU a launch has its kernel's address in its constants. No other has been looked at.
constexpr unsigned tried_architecture = 90;
constexpr std::uint64_t kernel_address_offset = 0x118;

// What `old` wrote to its register now comes from `source`, with no barrier to wait for.
instruction move_in_place_of(instruction old, std::uint64_t source) {
  constexpr std::uint64_t stall = std::uint64_t{8} << 41;
  return {.low = 0x202 | (old.low & 0xfff000) | (source << 32),
          .high = 0x000fc00000000f00 | (old.high & instruction::wait_mask) |
                  std::max(stall, old.high & instruction::stall_mask)};
}

// The same from the first bank of constants. Both take their time, so the barriers stay.
instruction load_in_place_of(instruction old, std::uint64_t offset) {
  return {.low = 0xb82 | (old.low & 0xfff000) | (zero_register << 24) | (offset << 38),
          .high = (old.high & ~std::uint64_t{0xffffffff}) | 0x800};
}

// The same from where `store` has put a register on the stack.
instruction reload_in_place_of(instruction old, instruction store) {
  return {.low = 0x983 | (old.low & 0xfff000) | (store.low & 0xffffff00ff000000),
          .high = (old.high & ~std::uint64_t{0xffffffff}) | 0x100800};
}

// STL [R1 + offset], R20
bool saves_return_address(instruction each) {
  return (each.low & 0xffff00ffff) == ((return_register << 32) | 0x01007387) &&
         (each.high & 0xffffffff) == 0x100800;
}

bool reads(instruction each, unsigned special_register) {
  return each.opcode() == read_special_register && ((each.high >> 8) & 0xff) == special_register;
}

// The assembler may put the read after the return address has been saved and overwritten.
void read_return_address(std::vector<instruction>& code) {
  bool is_intact = true;
  std::optional<instruction> saved;
  for (instruction& each : code) {
    if (reads(each, for_return_address)) {
      if (is_intact) {
        each = move_in_place_of(each, return_register);
      } else if (saved) {
        each = reload_in_place_of(each, *saved);
      } else {
        throw unreadable_image("the allocator loses its caller");
      }
    }
    if (is_intact && saves_return_address(each)) saved = each;
    if (each.is_call() || (!each.steers() && each.destination() == return_register))
      is_intact = false;
  }
}

void read_kernel_address(std::vector<instruction>& code, unsigned architecture) {
  for (instruction& each : code) {
    if (!reads(each, for_kernel_address)) continue;
    if (std::ranges::count(code, blank_stamp, &instruction::immediate) == 0) {
      throw unreadable_image("the allocator has lost its stamp");
    }
    each = architecture == tried_architecture ? load_in_place_of(each, kernel_address_offset)
                                              : move_in_place_of(each, zero_register);
  }
}

bool is_of_the_allocator(const cubin& code, std::uint32_t section) {
  const std::string_view name = code.name_of(section);
  return name.ends_with("$lanemalloc") || name == ".text.malloc" || name == ".text.free" ||
         name == ".text.__cuda_syscall_aligned_malloc";
}

// The assembler puts "$KERNEL$" before a function's name, and the linker "$NUMBER" after it. With
// -rdc=true, nvcc puts the name of its unit before that of a private kernel.
std::string own_name(std::string_view name) {
  if (name.starts_with('$')) name.remove_prefix(name.find('$', 1) + 1);
  if (name.starts_with("__nv_static_")) name.remove_prefix(name.find("__Z") + 1);
  return demangled(std::string(name.substr(0, name.find('$'))));
}

class site_finder {
 public:
  explicit site_finder(const cubin& code) : symbols_(code.symbols()) {
    try {
      lines_.emplace(code);
    } catch (const unreadable_image&) {  // NOLINT(bugprone-empty-catch): sites then have no lines
    }
    for (const symbol& each : symbols_) {
      if (each.is_function()) functions_[{each.entry.st_shndx, each.entry.st_value}] = &each;
    }
  }

  // A function that only one kernel calls may lie within that kernel's section.
  [[nodiscard]] call_site at(std::uint32_t section, std::uint64_t offset) const {
    call_site site;
    const auto first = functions_.find({section, 0});
    if (first == functions_.end()) return site;
    const symbol& inner = *std::prev(functions_.upper_bound({section, offset}))->second;
    if (first->second->is_kernel()) site.kernel = own_name(first->second->name);
    if (!inner.is_kernel()) site.function = own_name(inner.name);
    for (source_line& each : lines_ ? lines_->at(section, offset) : std::vector<source_line>()) {
      site.file = std::move(each.file);
      site.line = each.line;
      if (!is_library_source(site.file)) break;
    }
    return site;
  }

 private:
  std::vector<symbol> symbols_;
  std::optional<line_table> lines_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, const symbol*> functions_;
};

// Numbers the blank stamps, in place.
std::string fill_blanks(const cubin& code, const site_finder& finder, code_sites& sites) {
  std::string bytes(code.bytes());
  const bool has_inlined = std::ranges::any_of(
      code.symbols(), [](const symbol& each) { return names_inlined_allocator(each.name); });
  for (std::uint32_t section = 1; section < code.section_count(); ++section) {
    const bool is_linked = is_of_the_allocator(code, section);
    if ((code.section(section).sh_flags & SHF_EXECINSTR) == 0 || !(is_linked || has_inlined)) {
      continue;
    }
    std::uint64_t offset = 0;
    for (const instruction each : read_all<instruction>(code.contents(section))) {
      if (each.immediate() == blank_stamp) {
        if (!is_linked) sites.inlined.push_back(finder.at(section, offset));
        const std::uint32_t stamp = sites.first_stamp + (is_linked ? 0 : sites.inlined.size());
        write_at(bytes, code.section(section).sh_offset + offset + sizeof stamp, stamp);
      }
      offset += sizeof each;
    }
  }
  return bytes;
}

}  // namespace

std::optional<call_site> code_sites::find(std::uint64_t caller,
                                          const std::vector<std::uint64_t>& addresses) const {
  // allocator.cu adds part of the kernel's address to the stamp, or else zero.
  constexpr std::uint32_t kept_bits = (1U << 25) - 1;
  const auto kernel_part = (static_cast<std::uint32_t>(caller >> 32) - first_stamp) & kept_bits;
  std::optional<call_site> site;
  const std::string* kernel = nullptr;
  for (std::size_t index = 0; index < std::min(functions.size(), addresses.size()); ++index) {
    const function& each = functions[index];
    const auto start = static_cast<std::uint32_t>(addresses[index]);
    const auto call = each.calls.find(static_cast<std::uint32_t>(caller) - start);
    if (call != each.calls.end()) site = call->second;
    if (!each.kernel.empty() && start >> 7 == kernel_part) kernel = &each.kernel;
  }
  if (site && kernel != nullptr) site->kernel = *kernel;
  return kernel != nullptr || kernel_part == 0 ? site : std::nullopt;
}

bool names_inlined_allocator(std::string_view text) {
  return text.find("_ZN10lanemalloc6detail9slow_path") != std::string_view::npos;
}

std::string with_return_addresses(const cubin& allocator) {
  std::string bytes(allocator.bytes());
  for (std::uint32_t section = 1; section < allocator.section_count(); ++section) {
    if ((allocator.section(section).sh_flags & SHF_EXECINSTR) == 0) continue;
    auto code = read_all<instruction>(allocator.contents(section));
    read_return_address(code);
    read_kernel_address(code, allocator.architecture());
    std::uint64_t at = allocator.section(section).sh_offset;
    for (const instruction each : code) write_at(bytes, std::exchange(at, at + sizeof each), each);
  }
  return bytes;
}

std::string with_stamps(const cubin& code, code_sites& sites) {
  const site_finder finder(code);
  std::string stamped = fill_blanks(code, finder, sites);
  const std::vector<symbol> symbols = code.symbols();
  if (std::ranges::count(symbols, function_table_name, &symbol::name) == 0) return stamped;

  std::vector<std::uint32_t> listed;
  for (const std::uint32_t index : callers_of_the_heap(code)) {
    const std::uint32_t section = symbols[index].entry.st_shndx;
    if (is_of_the_allocator(code, section)) continue;
    code_sites::function found;
    if (symbols[index].is_kernel()) found.kernel = own_name(symbols[index].name);
    std::uint32_t offset = 0;
    for (const instruction each : read_all<instruction>(code.contents(section))) {
      if (each.is_call()) found.calls[offset + sizeof each] = finder.at(section, offset);
      offset += sizeof each;
    }
    listed.push_back(index);
    sites.functions.push_back(std::move(found));
  }
  return with_function_table(cubin(stamped), sites.first_stamp, listed);
}

}  // namespace lanemalloc::detail
