#include "preload/cubin.hpp"

#include <elf.h>

#include <algorithm>

#include "common/bytes.hpp"
#include "relink/ptx.hpp"

namespace lanemalloc::detail {
namespace {

// Longer than the name of any function of the heap.
constexpr std::size_t longest_name = 64;

Elf64_Ehdr elf_header(std::string_view cubin) {
  const auto header = read_at<Elf64_Ehdr>(cubin, 0);
  if (!cubin.starts_with(cubin_magic) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_machine != EM_CUDA || header.e_shentsize != sizeof(Elf64_Shdr)) {
    throw unreadable_image("its machine code has an unknown layout");
  }
  return header;
}

std::uint64_t end_of(std::uint64_t offset, std::uint64_t count, std::uint64_t each) {
  std::uint64_t end = 0;
  if (__builtin_mul_overflow(count, each, &end) || __builtin_add_overflow(end, offset, &end)) {
    throw unreadable_image("a part of it lies beyond its end");
  }
  return end;
}

// A count that is too great for the header is kept in the first section.
std::uint64_t section_count(std::string_view cubin, const Elf64_Ehdr& header) {
  return header.e_shnum != 0 ? header.e_shnum : read_at<Elf64_Shdr>(cubin, header.e_shoff).sh_size;
}

class section_table {
 public:
  explicit section_table(std::string_view cubin) {
    const Elf64_Ehdr header = elf_header(cubin);
    const std::uint64_t bytes = end_of(0, section_count(cubin, header), sizeof(Elf64_Shdr));
    table_ = slice(cubin, header.e_shoff, bytes);
  }

  [[nodiscard]] std::uint64_t size() const { return table_.size() / sizeof(Elf64_Shdr); }
  Elf64_Shdr operator[](std::uint64_t index) const {
    return read_at<Elf64_Shdr>(table_, index * sizeof(Elf64_Shdr));
  }

 private:
  std::string_view table_;
};

bool imports_heap(std::string_view symbols, std::string_view names) {
  for (std::uint64_t at = 0; at < symbols.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = read_at<Elf64_Sym>(symbols, at);
    if (symbol.st_shndx != SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
    if (symbol.st_name >= names.size()) throw unreadable_image("a symbol has no name");
    const std::string_view name = names.substr(symbol.st_name, longest_name);
    if (is_heap_function(name.substr(0, name.find('\0')))) return true;
  }
  return false;
}

}  // namespace

std::uint64_t least_cubin_bytes(std::string_view start) {
  if (start.size() < sizeof(Elf64_Ehdr)) return sizeof(Elf64_Ehdr);
  const Elf64_Ehdr header = elf_header(start);
  std::uint64_t end = std::max(end_of(header.e_phoff, header.e_phnum, header.e_phentsize),
                               end_of(header.e_shoff, 1, sizeof(Elf64_Shdr)));
  if (start.size() < end) return end;
  end = std::max(end, end_of(header.e_shoff, section_count(start, header), sizeof(Elf64_Shdr)));
  if (start.size() < end) return end;

  // Sections of NVIDIA's own types may have a size and yet no bytes in the file.
  const section_table sections(start);
  for (std::uint64_t index = 0; index < sections.size(); ++index) {
    const Elf64_Shdr section = sections[index];
    if (section.sh_type >= SHT_PROGBITS && section.sh_type <= SHT_STRTAB) {
      end = std::max(end, end_of(section.sh_offset, section.sh_size, 1));
    }
  }
  return end;
}

bool cubin_allocates(std::string_view cubin) {
  const section_table sections(cubin);
  for (std::uint64_t index = 0; index < sections.size(); ++index) {
    const Elf64_Shdr symbols = sections[index];
    if (symbols.sh_type != SHT_SYMTAB) continue;
    const Elf64_Shdr names = sections[symbols.sh_link];
    return imports_heap(slice(cubin, symbols.sh_offset, symbols.sh_size),
                        slice(cubin, names.sh_offset, names.sh_size));
  }
  return false;
}

bool is_relocatable(std::string_view cubin) { return elf_header(cubin).e_type == ET_REL; }

}  // namespace lanemalloc::detail
