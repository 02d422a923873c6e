#include "relink/tail_calls.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "common/bytes.hpp"
#include "relink/call_graph.hpp"
#include "relink/cubin_editor.hpp"
#include "relink/function_table.hpp"
#include "relink/instruction.hpp"

namespace lanemalloc::detail {
namespace {

constexpr unsigned tried_architecture = 90;

// CALL.ABS.NOINC, which only jumps: the instructions before a call set its return address.
constexpr instruction jump{.low = 0x7943, .high = 0x000fea0003c00000};
constexpr std::uint64_t absolute_return = std::uint64_t{1} << 21;  // RET.ABS, and not RET.REL
constexpr std::uint64_t load_from_stack = 0x983;
constexpr std::uint32_t jump_relocation = 0x4b;

// Which of a function's instructions is replaced: the first, or those with an opcode.
enum class place : std::uint16_t { entry = 0, returns = instruction::return_opcode, trap = 0x95c };

struct link {
  std::string_view from;
  place at;
  std::string_view to;
};

// A fork returns its arguments, or else traps.
constexpr std::array<link, 6> plain_links{{
    {"free", place::entry, "lanemalloc_free_fork"},
    {"lanemalloc_malloc_together_fork", place::returns, "lanemalloc_leave"},
    {"lanemalloc_malloc_apart_fork", place::returns, "lanemalloc_leave"},
    {"lanemalloc_malloc_shared", place::returns, "lanemalloc_leave"},
    {"lanemalloc_malloc_together_rest", place::returns, "lanemalloc_leave"},
    {"lanemalloc_malloc_apart_rest", place::returns, "lanemalloc_leave"},
}};
// In their place, in the allocator that finds its callers.
constexpr std::array<link, 18> tracking_links{{
    {"free", place::entry, "lanemalloc_free_tracked_fork"},
    {"lanemalloc_free_tracked_fork", place::trap, "lanemalloc_free_note"},
    {"lanemalloc_free_tracked_fork", place::returns, "lanemalloc_free_fork"},
    {"lanemalloc_free_note", place::returns, "lanemalloc_free_noted_fork"},
    {"lanemalloc_free_noted_fork", place::trap, "lanemalloc_free_note_rest"},
    {"lanemalloc_free_noted_fork", place::returns, "lanemalloc_free_fork"},
    {"lanemalloc_free_note_rest", place::returns, "lanemalloc_free_fork"},
    {"lanemalloc_malloc_together_fork", place::returns, "lanemalloc_malloc_tracked_fork"},
    {"lanemalloc_malloc_apart_fork", place::returns, "lanemalloc_malloc_tracked_fork"},
    {"lanemalloc_malloc_shared", place::returns, "lanemalloc_malloc_tracked_fork"},
    {"lanemalloc_malloc_together_rest", place::returns, "lanemalloc_malloc_tracked_fork"},
    {"lanemalloc_malloc_apart_rest", place::returns, "lanemalloc_malloc_tracked_fork"},
    {"lanemalloc_malloc_tracked_fork", place::trap, "lanemalloc_malloc_note"},
    {"lanemalloc_malloc_note", place::returns, "lanemalloc_malloc_noted_fork"},
    {"lanemalloc_malloc_noted_fork", place::trap, "lanemalloc_malloc_note_rest"},
    {"lanemalloc_malloc_tracked_fork", place::returns, "lanemalloc_leave"},
    {"lanemalloc_malloc_noted_fork", place::returns, "lanemalloc_leave"},
    {"lanemalloc_malloc_note_rest", place::returns, "lanemalloc_leave"},
}};
constexpr std::array<link, 18> links{{
    {"malloc", place::entry, "lanemalloc_malloc_fork"},
    {"lanemalloc_malloc", place::entry, "lanemalloc_malloc_fork"},
    {"lanemalloc_malloc_fork", place::trap, "lanemalloc_malloc_full_fork"},
    {"lanemalloc_malloc_full_fork", place::trap, "lanemalloc_malloc_together"},
    {"lanemalloc_malloc_full_fork", place::returns, "lanemalloc_malloc_shared"},
    {"lanemalloc_malloc_fork", place::returns, "lanemalloc_malloc_apart"},
    {"lanemalloc_malloc_together", place::returns, "lanemalloc_malloc_together_fork"},
    {"lanemalloc_malloc_together_fork", place::trap, "lanemalloc_malloc_together_rest"},
    {"lanemalloc_malloc_apart", place::returns, "lanemalloc_malloc_apart_fork"},
    {"lanemalloc_malloc_apart_fork", place::trap, "lanemalloc_malloc_apart_rest"},
    {"lanemalloc_free", place::entry, "lanemalloc_free_fork"},
    {"lanemalloc_free_fork", place::trap, "lanemalloc_free_together"},
    {"lanemalloc_free_fork", place::returns, "lanemalloc_free_apart"},
    {"lanemalloc_free_together", place::returns, "lanemalloc_free_rest_fork"},
    {"lanemalloc_free_apart", place::returns, "lanemalloc_free_rest_fork"},
    {"lanemalloc_free_rest_fork", place::trap, "lanemalloc_free_rest"},
    {"lanemalloc_free_rest_fork", place::returns, "lanemalloc_leave"},
    {"lanemalloc_free_rest", place::returns, "lanemalloc_leave"},
}};

class joiner {
 public:
  explicit joiner(const cubin& allocator)
      : allocator_(allocator), symbols_(allocator.symbols()), out_(allocator) {}

  void join(const link& each) {
    const std::uint32_t from = function(each.from);
    const std::uint32_t to = function(each.to);
    const std::uint32_t section = symbols_[from].entry.st_shndx;
    const auto code = read_all<instruction>(allocator_.contents(section));
    bool is_joined = false;
    for (std::size_t index = 0; index < code.size(); ++index) {
      const instruction old = code[index];
      // With another convention than this, in which results lie where arguments do, a fork would
      // copy.
      if (each.at == place::trap && old.opcode() == load_from_stack) {
        throw unreadable_image("the allocator's steps do not keep their results in registers");
      }
      const bool is_entry = each.at == place::entry;
      if (is_entry ? index != 0 : old.opcode() != static_cast<unsigned>(each.at)) continue;
      if (each.at == place::returns && (old.high & absolute_return) == 0) {
        throw unreadable_image("a step of the allocator has a subroutine");
      }
      instruction next = jump;
      if (!is_entry)
        next.low =
            (jump.low & ~instruction::predicate_mask) | (old.low & instruction::predicate_mask);
      next.high = (jump.high & ~instruction::stall_mask) | (old.high & instruction::wait_mask) |
                  std::max(jump.high & instruction::stall_mask, old.high & instruction::stall_mask);
      write_at(out_.contents(section), index * sizeof next, next);
      add_relocation(section, {.r_offset = index * sizeof next,
                               .r_info = ELF64_R_INFO(to, jump_relocation),
                               .r_addend = 0});
      is_joined = true;
    }
    if (!is_joined) throw unreadable_image("a step of the allocator has an unknown end");
    append_to_list(out_.contents(allocator_.section_of_type(section_type::call_graph)), calls_list,
                   bytes_of(graph_entry{from, to}));
  }

  [[nodiscard]] std::string finish() { return out_.finish(); }

 private:
  [[nodiscard]] std::uint32_t function(std::string_view name) const {
    const auto found = std::ranges::find(symbols_, name, &symbol::name);
    if (found == symbols_.end()) throw unreadable_image("the allocator lacks one of its steps");
    return found - symbols_.begin();
  }

  void add_relocation(std::uint32_t code, const Elf64_Rela& entry) {
    std::uint32_t& table = relocations_[code];
    const std::string name = ".rela" + std::string(allocator_.name_of(code));
    if (table == 0) table = allocator_.section_named(name);
    if (table == 0) {
      Elf64_Shdr header = allocator_.section(allocator_.section_named(".rela.text.malloc"));
      header.sh_info = code;
      table = out_.add_section(name, header, "");
    }
    std::string& entries = out_.contents(table);
    for (const Elf64_Rela& other : read_all<Elf64_Rela>(entries)) {
      if (other.r_offset == entry.r_offset) throw unreadable_image("a step starts with an address");
    }
    entries += bytes_of(entry);
  }

  const cubin& allocator_;
  std::vector<symbol> symbols_;
  cubin_editor out_;
  std::map<std::uint32_t, std::uint32_t> relocations_;  // by the section of code
};

}  // namespace

std::string with_tail_calls(const cubin& allocator) {
  if (allocator.architecture() != tried_architecture) return std::string(allocator.bytes());
  joiner steps(allocator);
  if (std::ranges::count(allocator.symbols(), function_table_name, &symbol::name) == 0) {
    for (const link& each : plain_links) steps.join(each);
  } else {
    for (const link& each : tracking_links) steps.join(each);
  }
  for (const link& each : links) steps.join(each);
  return steps.finish();
}

}  // namespace lanemalloc::detail
