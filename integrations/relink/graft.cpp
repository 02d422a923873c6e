#include "relink/graft.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "common/bytes.hpp"
#include "relink/attributes.hpp"
#include "relink/call_graph.hpp"
#include "relink/function_table.hpp"
#include "relink/handle_variable.hpp"

namespace lanemalloc::detail {
namespace {

// What is copied, by its name in the allocator, and its symbol's index in the output.
using symbol_map = std::map<std::string_view, std::uint32_t>;

const symbol& symbol_at(const std::vector<symbol>& symbols, std::uint64_t index) {
  if (index >= symbols.size()) throw unreadable_image("it refers to a symbol that it lacks");
  return symbols[index];
}

// The sections that name `section` as theirs.
std::vector<std::uint32_t> parts_of(const cubin& file, std::uint32_t section) {
  std::vector<std::uint32_t> parts;
  for (std::uint32_t index = 1; index < file.section_count(); ++index) {
    const Elf64_Shdr& each = file.section(index);
    const bool names_section = (each.sh_flags & SHF_INFO_LINK) != 0 ||
                               relocation_bytes(each) != 0 ||
                               each.sh_type == section_type::attributes;
    if (names_section && each.sh_info == section) parts.push_back(index);
  }
  return parts;
}

// Calls `visit(entry, its bytes)`.
template <class Visit>
void for_each_relocation(const cubin& file, std::uint32_t section, Visit visit) {
  const std::size_t size = relocation_bytes(file.section(section));
  const std::string_view entries = size == 0 ? "" : file.contents(section);
  for (std::size_t at = 0; at < entries.size(); at += size) {
    visit(read_at<Elf64_Rel>(entries, at), slice(entries, at, size));
  }
}

// The imports keep their indices, and all that they reach gets new ones.
symbol_map number_symbols(const cubin& program, const cubin& allocator) {
  std::multimap<std::string_view, std::string_view> uses;
  std::uint32_t next = 0;
  for (const code_form& form : program.forms()) {
    next = std::max<std::uint32_t>(next, program.symbols(form).size());
    const std::vector<symbol> symbols = allocator.symbols(form);
    for (const symbol& user : symbols) {
      if (!user.is_function()) continue;
      for (const std::uint32_t part : parts_of(allocator, user.entry.st_shndx)) {
        for_each_relocation(allocator, part, [&](const Elf64_Rel& entry, std::string_view) {
          uses.emplace(user.name, symbol_at(symbols, ELF64_R_SYM(entry.r_info)).name);
        });
      }
    }
  }
  symbol_map numbers;
  std::vector<std::string_view> unvisited;
  const std::vector<symbol> own = program.symbols();
  for (std::uint32_t index = 0; index < own.size(); ++index) {
    if (!own[index].is_heap_import()) continue;
    numbers[own[index].name] = index;
    unvisited.push_back(own[index].name);
  }
  while (!unvisited.empty()) {
    const auto [first, last] = uses.equal_range(unvisited.back());
    unvisited.pop_back();
    for (auto use = first; use != last; ++use) {
      if (!numbers.try_emplace(use->second, next).second) continue;
      ++next;
      unvisited.push_back(use->second);
    }
  }
  // No code refers to it.
  if (std::ranges::count(allocator.symbols(), function_table_name, &symbol::name) != 0) {
    numbers[function_table_name] = next;
  }
  return numbers;
}

// Where each of the allocator's sections has been put. The forms share some.
struct place {
  std::uint32_t section;
  std::uint64_t offset;
};
using place_map = std::map<std::uint32_t, place>;

// The copying for one form of the code.
class graft {
 public:
  graft(const cubin& program, const cubin& allocator, const code_form& form,
        const symbol_map& numbers, place_map& places, cubin_editor& out)
      : program_(program),
        allocator_(allocator),
        form_(form),
        numbers_(numbers),
        places_(places),
        out_(out),
        table_(program.section_of_type(form.symbols_type)),
        own_symbols_(program.symbols(form)),
        symbols_(allocator.symbols(form)) {}

  void copy_symbols(std::uint32_t stack_bytes) {
    std::size_t copied = 0;
    for (const symbol& each : symbols_) {
      const auto number = numbers_.find(each.name);
      if (number == numbers_.end()) continue;
      ++copied;
      Elf64_Sym entry = each.entry;
      const std::string suffix =
          number->second < own_symbols_.size() || each.name == function_table_name ? ""
                                                                                   : "$lanemalloc";
      std::string name = std::string(each.name) + suffix;
      if (each.is_function()) {
        entry.st_shndx = copy_function(each.entry.st_shndx, number->second, suffix);
      } else {
        const place variables = copy_variables(entry.st_shndx);
        entry.st_shndx = variables.section;
        entry.st_value += variables.offset;
        if (!handle_variables_in(each.name).empty()) name = linked_handle_name(stack_bytes);
      }
      define(number->second, name, entry);
    }
    if (copied != numbers_.size()) throw unreadable_image("the allocator lacks what it imports");
  }

  void copy_figures() {
    attribute_list figures;
    for (attribute& each :
         read_attributes(allocator_.contents(allocator_.section_named(form_.attributes)))) {
      if (each.is_figure() && renumber(each.words[0])) figures.push_back(std::move(each));
    }
    out_.contents(program_.section_named(form_.attributes)) += write_attributes(figures);
  }

  void copy_calls() {
    const std::vector<graph_entry> graph = graph_of(allocator_);
    std::string calls;
    for (graph_entry each : list_in(graph, calls_list)) {
      if (renumber(each.first) && renumber(each.second)) calls += bytes_of(each);
    }
    append_to_list(out_.contents(program_.section_of_type(section_type::call_graph)), calls_list,
                   calls);
  }

  // With these a debugger can unwind from the allocator into the program. Each record is a 64-bit
  // DWARF one: a mark, a length, and the offset of the record that it extends, if any.
  void copy_frames() {
    constexpr std::uint64_t length_at = 4;
    constexpr std::uint64_t parent_at = 12;
    constexpr std::uint64_t address_at = 20;
    const std::uint32_t from = allocator_.section_named(form_.frames);
    const std::uint32_t to = program_.section_named(form_.frames);
    if (from == 0 || to == 0) return;
    const std::string_view records = allocator_.contents(from);
    const auto record_at = [&](std::uint64_t at) {
      return slice(records, at, parent_at + read_at<std::uint64_t>(records, at + length_at));
    };
    // A function's record extends the one before it. The assembler's own offsets go wrong after a
    // function that has no frame.
    std::map<std::uint64_t, std::string_view> before;
    for (std::uint64_t at = 0; at < records.size(); at += record_at(at).size()) {
      before[at + record_at(at).size()] = record_at(at);
    }
    for (const std::uint32_t part : parts_of(allocator_, from)) {
      std::string relocations;
      for_each_relocation(allocator_, part, [&](Elf64_Rel entry, std::string_view bytes) {
        if (!renumber(entry)) return;
        std::string& frames = out_.contents(to);
        std::string record(record_at(entry.r_offset - address_at));
        const std::string_view parent = before[entry.r_offset - address_at];
        write_at<std::uint64_t>(record, parent_at, frames.size());
        frames += parent;
        entry.r_offset = frames.size() + address_at;
        frames += record;
        relocations.append(bytes_of(entry)).append(bytes.substr(sizeof entry));
      });
      const std::uint32_t own = program_.section_named(allocator_.name_of(part));
      if (own == 0) {
        add_part(part, "", to, relocations);
      } else {
        out_.contents(own) += relocations;
      }
    }
  }

 private:
  // False for a symbol that is not copied.
  bool renumber(std::uint32_t& index) const {
    const auto found = numbers_.find(symbol_at(symbols_, index).name);
    if (found != numbers_.end()) index = found->second;
    return found != numbers_.end();
  }

  bool renumber(Elf64_Rel& entry) const {
    std::uint32_t index = ELF64_R_SYM(entry.r_info);
    if (!renumber(index)) return false;
    entry.r_info = ELF64_R_INFO(index, ELF64_R_TYPE(entry.r_info));
    return true;
  }

  // Global, since the local symbols all have to come first.
  void define(std::uint32_t index, std::string_view name, Elf64_Sym entry) {
    if (index < own_symbols_.size() && own_symbols_[index].name != name) {
      throw unreadable_image("its two tables of symbols differ");
    }
    entry.st_info = ELF64_ST_INFO(STB_GLOBAL, ELF64_ST_TYPE(entry.st_info));
    entry.st_name = out_.add_string(out_.section(table_).sh_link, name);
    std::string& table = out_.contents(table_);
    table.resize(std::max(table.size(), (index + std::size_t{1}) * sizeof entry));
    write_at(table, index * sizeof entry, entry);
  }

  // The allocator's are few, so their whole section goes after the program's of that name.
  place copy_variables(std::uint32_t from) {
    if (places_.contains(from)) return places_[from];
    const std::string_view name = allocator_.name_of(from);
    if (!holds_variables(name) || !parts_of(allocator_, from).empty()) {
      throw unreadable_image("the allocator uses data that cannot be copied");
    }
    const Elf64_Shdr& added = allocator_.section(from);
    const std::string bytes(allocator_.contents(from));
    const std::uint32_t to = program_.section_named(name);
    if (to == 0) return places_[from] = {out_.add_section(name, added, bytes), 0};

    Elf64_Shdr& own = out_.section(to);
    if (own.sh_type != added.sh_type) throw unreadable_image("its variables have an unknown form");
    const std::uint64_t alignment = std::max<std::uint64_t>(added.sh_addralign, 1);
    const std::uint64_t offset = (own.sh_size + alignment - 1) / alignment * alignment;
    if (!bytes.empty()) out_.contents(to).append(offset - own.sh_size, '\0').append(bytes);
    own.sh_size = offset + added.sh_size;
    own.sh_addralign = std::max(own.sh_addralign, alignment);
    return places_[from] = {to, offset};
  }

  std::uint32_t copy_function(std::uint32_t from, std::uint32_t number, const std::string& suffix) {
    if (from == SHN_UNDEF) throw unreadable_image("the allocator has imports of its own");
    Elf64_Shdr header = allocator_.section(from);
    header.sh_link = table_;
    header.sh_info = (header.sh_info & ~symbol_mask) | number;
    std::string code(allocator_.contents(from));
    if (header.sh_type == section_type::mercury_code) {
      // It starts with the index of the machine code's section.
      write_at(code, 0, places_[read_at<std::uint32_t>(code, 0)].section);
    }
    const std::uint32_t to =
        out_.add_section(std::string(allocator_.name_of(from)) + suffix, header, std::move(code));
    places_[from] = {to, 0};

    for (const std::uint32_t part : parts_of(allocator_, from)) {
      std::string bytes;
      if (allocator_.section(part).sh_type == form_.attributes_type) {
        bytes = allocator_.contents(part);
      } else if (relocation_bytes(allocator_.section(part)) == 0) {
        throw unreadable_image("the allocator uses constant or shared memory");
      }
      for_each_relocation(allocator_, part, [&](Elf64_Rel entry, std::string_view whole) {
        renumber(entry);
        bytes.append(bytes_of(entry)).append(whole.substr(sizeof entry));
      });
      add_part(part, suffix, to, std::move(bytes));
    }
    return to;
  }

  void add_part(std::uint32_t like, const std::string& suffix, std::uint32_t owner,
                std::string bytes) {
    Elf64_Shdr header = allocator_.section(like);
    header.sh_link = table_;
    header.sh_info = owner;
    out_.add_section(std::string(allocator_.name_of(like)) + suffix, header, std::move(bytes));
  }

  const cubin& program_;
  const cubin& allocator_;
  const code_form& form_;
  const symbol_map& numbers_;
  place_map& places_;
  cubin_editor& out_;
  std::uint32_t table_;
  std::vector<symbol> own_symbols_;
  std::vector<symbol> symbols_;  // the allocator's
};

}  // namespace

void graft_allocator(const cubin& program, const cubin& allocator, std::uint32_t stack_bytes,
                     cubin_editor& out) {
  // A bank that no single function owns would take the place of the program's.
  for (std::uint32_t index = 1; index < allocator.section_count(); ++index) {
    if (allocator.name_of(index).starts_with(".nv.constant") &&
        allocator.section(index).sh_info == 0) {
      throw unreadable_image("the allocator uses constant memory");
    }
  }
  const symbol_map numbers = number_symbols(program, allocator);
  place_map places;
  for (const code_form& form : program.forms()) {
    graft copy(program, allocator, form, numbers, places, out);
    copy.copy_symbols(stack_bytes);
    copy.copy_figures();
    copy.copy_frames();
    // The forms share one graph.
    if (form.symbols_type == machine_form.symbols_type) copy.copy_calls();
  }
}

}  // namespace lanemalloc::detail
