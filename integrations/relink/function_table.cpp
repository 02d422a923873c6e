#include "relink/function_table.hpp"

#include <algorithm>
#include <lanemalloc/base/bits.hpp>
#include <map>

#include "common/bytes.hpp"
#include "relink/call_graph.hpp"
#include "relink/cubin_editor.hpp"
#include "relink/ptx.hpp"

namespace lanemalloc::detail {
namespace {

using edges = std::multimap<std::uint32_t, std::uint32_t>;

std::set<std::uint32_t> reached_from(std::vector<std::uint32_t> unvisited, const edges& by) {
  std::set<std::uint32_t> reached;
  while (!unvisited.empty()) {
    const std::uint32_t next = unvisited.back();
    unvisited.pop_back();
    if (!reached.insert(next).second) continue;
    const auto [first, last] = by.equal_range(next);
    for (auto each = first; each != last; ++each) unvisited.push_back(each->second);
  }
  return reached;
}

void add_table(const cubin& code, const code_form& form, std::uint64_t first,
               const std::vector<std::uint32_t>& functions, cubin_editor& out) {
  const std::vector<symbol> symbols = code.symbols(form);
  const auto found = std::ranges::find(symbols, function_table_name, &symbol::name);
  if (found == symbols.end()) throw unreadable_image("its two tables of symbols differ");
  const std::uint32_t symbols_section = code.section_of_type(form.symbols_type);
  Elf64_Sym table = found->entry;
  std::string& variables = out.contents(table.st_shndx);
  table.st_value = round_up(variables.size(), sizeof first);
  table.st_size = (functions.size() + 1) * sizeof first;
  variables.resize(table.st_value + table.st_size);
  write_at(variables, table.st_value, first);
  write_at(out.contents(symbols_section), (found - symbols.begin()) * sizeof table, table);

  const bool is_mercury = form.symbols_type == mercury_form.symbols_type;
  const std::uint32_t address_relocation = is_mercury ? 0x10002 : 2;
  const char* const name = is_mercury ? ".nv.merc.rela.nv.global.init" : ".rela.nv.global.init";
  std::uint32_t relocations = code.section_named(name);
  if (relocations == 0) {
    Elf64_Shdr header{};
    header.sh_type = is_mercury ? section_type::mercury_relocations : SHT_RELA;
    header.sh_flags = SHF_INFO_LINK | (code.section(symbols_section).sh_flags & SHF_MASKPROC);
    header.sh_link = symbols_section;
    header.sh_info = table.st_shndx;
    header.sh_addralign = alignof(Elf64_Rela);
    header.sh_entsize = sizeof(Elf64_Rela);
    relocations = out.add_section(name, header, "");
  }
  std::uint64_t offset = table.st_value;
  for (const std::uint32_t each : functions) {
    out.contents(relocations) +=
        bytes_of(Elf64_Rela{.r_offset = offset += sizeof first,
                            .r_info = ELF64_R_INFO(each, address_relocation),
                            .r_addend = 0});
  }
}

// As the compiler does for a kernel whose address is taken, so that the driver loads it at once.
void list_as_taken(const cubin& code, const std::vector<std::uint32_t>& functions,
                   cubin_editor& out) {
  const std::vector<symbol> symbols = code.symbols();
  const std::vector<graph_entry> graph = graph_of(code);
  const auto taken = list_in(graph, addresses_taken_list);
  std::string added;
  for (const std::uint32_t each : functions) {
    const bool is_listed = std::ranges::find(taken, each, &graph_entry::first) != taken.end();
    if (symbols[each].is_kernel() && !is_listed) added += bytes_of(graph_entry{each, 0});
  }
  append_to_list(out.contents(code.section_of_type(section_type::call_graph)), addresses_taken_list,
                 added);
}

}  // namespace

std::set<std::uint32_t> callers_of_the_heap(const cubin& code) {
  const std::vector<symbol> symbols = code.symbols();
  edges callers;
  edges callees;
  std::set<std::uint32_t> direct;
  std::vector<std::uint32_t> roots;
  std::vector<std::uint32_t> suspects;  // they call the heap, or through a pointer
  std::uint32_t list = 0;
  for (const graph_entry each : graph_of(code)) {
    const std::uint32_t callee = each.second;
    if (each.first == 0) list = each.second;
    if (each.first == 0 || each.first >= symbols.size()) continue;
    if (list == addresses_taken_list || symbols[each.first].is_kernel())
      roots.push_back(each.first);
    if (list == indirect_calls_list) suspects.push_back(each.first);
    if (list != calls_list || callee >= symbols.size()) continue;
    callers.emplace(callee, each.first);
    callees.emplace(each.first, callee);
    if (is_heap_function(symbols[callee].name)) direct.insert(each.first);
  }
  suspects.insert(suspects.end(), direct.begin(), direct.end());

  // The driver need not load a function that nothing can call.
  const std::set<std::uint32_t> loaded = reached_from(roots, callees);
  std::set<std::uint32_t> found = reached_from(suspects, callers);
  std::erase_if(found, [&](std::uint32_t index) {
    const symbol& each = symbols[index];
    const bool starts_section =
        each.is_function() && each.entry.st_shndx != SHN_UNDEF && each.entry.st_value == 0;
    return !starts_section || !loaded.contains(index) ||
           !(each.is_kernel() || direct.contains(index));
  });
  return found;
}

std::string with_function_table(const cubin& code, std::uint64_t first,
                                const std::vector<std::uint32_t>& functions) {
  cubin_editor out(code);
  for (const code_form& form : code.forms()) add_table(code, form, first, functions, out);
  list_as_taken(code, functions, out);
  return out.finish();
}

}  // namespace lanemalloc::detail
