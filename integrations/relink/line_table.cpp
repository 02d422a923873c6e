#include "relink/line_table.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "common/bytes.hpp"

namespace lanemalloc::detail {
namespace {

// Together they bound the size of an answer.
constexpr std::size_t longest_path = 4096;
constexpr std::size_t longest_chain = 1024;

// DWARF's DW_LNS_ and DW_LNE_ opcodes. The others say nothing of files, lines and addresses.
enum standard_opcode : std::uint8_t {
  extended = 0,
  copy = 1,
  advance_pc = 2,
  advance_line = 3,
  set_file = 4,
  const_add_pc = 8,
  fixed_advance_pc = 9,
};
enum extended_opcode : std::uint8_t { end_sequence = 1, set_address = 2, inlined_call = 0x90 };

// These take a value off the front of `rest`.
std::string_view take_bytes(std::string_view& rest, std::uint64_t count) {
  const std::string_view taken = slice(rest, 0, count);
  rest.remove_prefix(count);
  return taken;
}

template <class T>
T take(std::string_view& rest) {
  return read_at<T>(take_bytes(rest, sizeof(T)), 0);
}

// LEB128. A negative number comes as its two's complement.
std::uint64_t take_number(std::string_view& rest, bool is_signed = false) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = take<std::uint8_t>(rest);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return is_signed && byte >= 0x40 ? value - (0x80ULL << shift) : value;
  }
  throw unreadable_image("a number in its line table is too long");
}

std::string_view take_path(std::string_view& rest) {
  const std::string_view path = take_bytes(rest, rest.substr(0, longest_path).find('\0'));
  rest.remove_prefix(1);
  return path;
}

struct code_address {
  bool operator==(const code_address&) const = default;

  std::uint32_t section = 0;
  std::uint64_t offset = 0;
};

// Where the addresses in the line table point, by where they lie in it.
std::map<const char*, code_address> addresses_in(std::string_view table, const cubin& file) {
  const std::vector<symbol> symbols = file.symbols();
  std::map<const char*, code_address> found;
  for (const char* name : {".rel.debug_line", ".rela.debug_line"}) {
    const std::uint32_t index = file.section_named(name);
    const std::size_t each = relocation_bytes(file.section(index));
    for (std::string_view rest = file.contents(index); !rest.empty();) {
      const std::string_view entry = take_bytes(rest, each);
      const auto [offset, info] = read_at<Elf64_Rel>(entry, 0);
      if (ELF64_R_SYM(info) >= symbols.size()) {
        throw unreadable_image("it refers to a symbol that it lacks");
      }
      const Elf64_Sym& function = symbols[ELF64_R_SYM(info)].entry;
      const std::string_view operand = slice(table, offset, sizeof(std::uint64_t));
      const std::string_view addend =
          each == sizeof(Elf64_Rela) ? entry.substr(sizeof(Elf64_Rel)) : operand;
      found[operand.data()] = {.section = function.st_shndx,
                               .offset = function.st_value + read_at<std::uint64_t>(addend, 0)};
    }
  }
  return found;
}

}  // namespace

// Runs the line program of one unit, which has a sequence of rows for each function.
class line_table::reader {
 public:
  reader(line_table& table, const std::map<const char*, code_address>& addresses,
         std::string_view unit)
      : table_(table), addresses_(addresses), first_file_(table.files_.size()) {
    if (take<std::uint16_t>(unit) != 2) throw unreadable_image("its line table is not DWARF 2");
    read_header(take_bytes(unit, take<std::uint32_t>(unit)));
    program_ = unit;
  }

  void run() {
    while (!program_.empty()) {
      const auto opcode = take<std::uint8_t>(program_);
      if (opcode < first_special_) {
        run_standard(opcode);
      } else {
        advance((opcode - first_special_) / line_range_);
        now_.line += line_base_ + ((opcode - first_special_) % line_range_);
        add_row();
      }
    }
  }

 private:
  void read_header(std::string_view header) {
    instruction_bytes_ = take<std::uint8_t>(header);
    take<std::uint8_t>(header);  // whether rows begin statements
    line_base_ = take<std::int8_t>(header);
    line_range_ = take<std::uint8_t>(header);
    first_special_ = take<std::uint8_t>(header);
    if (line_range_ == 0) throw unreadable_image("its line table has no range of lines");
    operand_counts_ = take_bytes(header, first_special_ - 1);

    // Directory 0 is the compiler's own, which the table does not name.
    const std::size_t first_directory = table_.directories_.size();
    std::string_view path;
    do {
      table_.directories_.emplace_back(path);
    } while (!(path = take_path(header)).empty());
    while (!(path = take_path(header)).empty()) {
      const std::uint64_t directory = take_number(header);
      if (directory >= table_.directories_.size() - first_directory) {
        throw unreadable_image("its line table refers to a directory that it lacks");
      }
      table_.files_.push_back(
          {.directory = first_directory + directory, .name = std::string(path)});
      take_number(header);  // its time
      take_number(header);  // its size
    }
  }

  void run_standard(std::uint8_t opcode) {
    switch (opcode) {
      case extended:
        run_extended(take_bytes(program_, take_number(program_)));
        break;
      case copy:
        add_row();
        break;
      case advance_pc:
        advance(take_number(program_));
        break;
      case advance_line:
        now_.line += take_number(program_, true);
        break;
      case set_file:
        now_.file = take_number(program_);
        break;
      case const_add_pc:
        advance((UINT8_MAX - first_special_) / line_range_);
        break;
      case fixed_advance_pc:
        now_.address.offset += take<std::uint16_t>(program_);
        break;
      default:
        for (auto left = read_at<std::uint8_t>(operand_counts_, opcode - 1); left > 0; --left) {
          take_number(program_);
        }
    }
  }

  void run_extended(std::string_view operands) {
    const auto opcode = take<std::uint8_t>(operands);
    if (opcode == end_sequence) {
      end_row();
      now_ = {};
    } else if (opcode == set_address) {
      // The linker leaves the rows of a function that it drops, with no relocation.
      const auto found = addresses_.find(operands.data());
      now_.address = found == addresses_.end() ? code_address{} : found->second;
    } else if (opcode == inlined_call) {
      now_.caller = take_number(operands);
    }
  }

  void advance(std::uint64_t count) { now_.address.offset += count * instruction_bytes_; }

  // A row holds up to the next. One for a call that was inlined often holds for no instruction.
  void end_row() {
    const auto [section, begin] = now_.last_row;
    if (section != 0 && section == now_.address.section && begin < now_.address.offset) {
      table_.ranges_.push_back({section, begin, now_.address.offset, table_.rows_.size() - 1});
    }
  }

  void add_row() {
    if (now_.file - 1 >= table_.files_.size() - first_file_ || now_.caller > now_.rows) {
      throw unreadable_image("its line table refers to a file or a call that it lacks");
    }
    const std::size_t first_row = table_.rows_.size() - now_.rows;
    const row next{.file = first_file_ + now_.file - 1,
                   .line = now_.line,
                   .caller = now_.caller == 0 ? none : first_row + now_.caller - 1};
    // ptxas may write a row twice at the start of a function, and counts it once when it numbers
    // callers. nvdisasm counts both, and so has wrong callers for the rest of the sequence.
    if (now_.rows != 0 && now_.address == now_.last_row && next == table_.rows_.back()) return;
    end_row();
    table_.rows_.push_back(next);
    now_.last_row = now_.address;
    ++now_.rows;
  }

  // Files count from 1 in their unit, and callers from 1 among the rows of their sequence.
  struct sequence {
    code_address address;
    code_address last_row;
    std::uint64_t file = 1;
    std::uint32_t line = 1;
    std::uint64_t caller = 0;
    std::size_t rows = 0;
  };

  line_table& table_;
  const std::map<const char*, code_address>& addresses_;
  std::size_t first_file_;
  std::uint8_t instruction_bytes_ = 0;
  std::int8_t line_base_ = 0;
  std::uint8_t line_range_ = 0;
  std::uint8_t first_special_ = 0;
  std::string_view operand_counts_;
  std::string_view program_;
  sequence now_;
};

line_table::line_table(const cubin& file) {
  std::string_view rest = file.contents(file.section_named(".debug_line"));
  if (rest.empty()) return;
  const auto addresses = addresses_in(rest, file);
  while (!rest.empty()) reader(*this, addresses, take_bytes(rest, take<std::uint32_t>(rest))).run();
  std::ranges::sort(ranges_, {}, &range::start);
}

std::vector<source_line> line_table::at(std::uint32_t section, std::uint64_t offset) const {
  const auto next =
      std::ranges::upper_bound(ranges_, std::pair(section, offset), {}, &range::start);
  if (next == ranges_.begin()) return {};
  const range& found = *std::prev(next);
  if (found.section != section || offset >= found.end) return {};

  std::vector<source_line> chain;
  for (std::size_t index = found.row; index != none; index = rows_[index].caller) {
    if (chain.size() == longest_chain) return {};
    const source_file& file = files_[rows_[index].file];
    chain.push_back({.file = std::filesystem::path(directories_[file.directory]) / file.name,
                     .line = rows_[index].line});
  }
  return chain;
}

}  // namespace lanemalloc::detail
