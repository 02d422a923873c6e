// Where in the source a cubin's instructions come from, if it was compiled with -lineinfo or -G.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "relink/cubin.hpp"

namespace lanemalloc::detail {

struct source_line {
  std::string file;
  std::uint32_t line = 0;
};

class line_table {
 public:
  // Throws `unreadable_image`. Code with no line table gives an empty one. It keeps no view of the
  // file.
  explicit line_table(const cubin& file);

  // The line of the instruction at `offset` in the code section with index `section`, and then the
  // lines of the calls that it was inlined at, innermost first. Empty if unknown.
  [[nodiscard]] std::vector<source_line> at(std::uint32_t section, std::uint64_t offset) const;

 private:
  class reader;

  static constexpr std::size_t none = SIZE_MAX;

  // Apart from its directory, because a long one may have many files.
  struct source_file {
    std::size_t directory;
    std::string name;
  };
  struct row {
    bool operator==(const row&) const = default;

    std::size_t file;
    std::uint32_t line;
    std::size_t caller;  // an earlier row, or none
  };
  struct range {
    [[nodiscard]] std::pair<std::uint32_t, std::uint64_t> start() const { return {section, begin}; }

    std::uint32_t section;
    std::uint64_t begin;
    std::uint64_t end;
    std::size_t row;
  };

  std::vector<std::string> directories_;
  std::vector<source_file> files_;
  std::vector<row> rows_;
  std::vector<range> ranges_;  // sorted by where they begin
};

}  // namespace lanemalloc::detail
