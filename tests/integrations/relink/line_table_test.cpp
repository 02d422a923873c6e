// The lines here are those that samples/lines.cu gives itself.
#include "relink/line_table.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/bytes.hpp"
#include "sample.hpp"

namespace lanemalloc::detail {
namespace {

using test::patched;
using test::sample;
using testing::ElementsAre;
using testing::IsEmpty;

std::string text_of(const std::vector<source_line>& chain) {
  std::string text;
  for (const auto& [file, line] : chain) {
    text += (text.empty() ? "" : " ") + file + ":" + std::to_string(line);
  }
  return text;
}

// The lines of each absolute call in a section. In the samples, only `malloc` and, once linked,
// `apart` are called so.
std::vector<std::string> calls_in(const std::string& bytes, std::string_view name) {
  const cubin file(bytes);
  const line_table table(file);
  const std::uint32_t section = file.section_named(name);
  const std::string_view code = file.contents(section);
  std::vector<std::string> calls;
  for (std::size_t offset = 0; offset < code.size(); offset += 16) {
    if ((read_at<std::uint16_t>(code, offset) & 0x1ff) == 0x143) {
      calls.push_back(text_of(table.at(section, offset)));
    }
  }
  return calls;
}

std::size_t start_of_table(const std::string& bytes) {
  const cubin file(bytes);
  return file.section(file.section_named(".debug_line")).sh_offset;
}

// `apart` lies in the kernel's section, and starts with a row that is written twice.
TEST(line_table, names_each_call_of_a_whole_program) {
  EXPECT_THAT(calls_in(sample("lines90.cubin"), ".text.kernel"),
              ElementsAre("/program/main.cu:70",
                          "/library/make.cuh:10 /library/make.cuh:20 /program/main.cu:80",
                          "/library/make.cuh:10 /library/make.cuh:20 /program/main.cu:50",
                          "/library/make.cuh:10 /program/main.cu:60"));
}

TEST(line_table, keeps_linked_units_apart) {
  const std::string bytes = sample("lines75.cubin");
  EXPECT_THAT(calls_in(bytes, ".text.kernel"),
              ElementsAre("/program/main.cu:70",
                          "/library/make.cuh:10 /library/make.cuh:20 /program/main.cu:80",
                          "/program/main.cu:81"));
  EXPECT_THAT(calls_in(bytes, ".text.apart$3"),
              ElementsAre("/library/make.cuh:10 /library/make.cuh:20 /program/main.cu:50",
                          "/library/make.cuh:10 /program/main.cu:60"));
  EXPECT_THAT(calls_in(bytes, ".text.other"),
              ElementsAre("/library/make.cuh:10 /program/other.cu:40"));
}

TEST(line_table, knows_nothing_outside_the_code) {
  const std::string bytes = sample("lines75.cubin");
  const cubin file(bytes);
  const line_table table(file);
  const std::uint32_t code = file.section_named(".text.other");
  EXPECT_EQ(text_of(table.at(code, 0)), "/program/other.cu:40");
  EXPECT_THAT(table.at(code, file.section(code).sh_size), IsEmpty());
  EXPECT_THAT(table.at(0, 0), IsEmpty());
  EXPECT_THAT(table.at(file.section_count(), 0), IsEmpty());
}

TEST(line_table, is_empty_for_code_without_one) {
  EXPECT_THAT(calls_in(sample("cuda13.cubin"), ".text.kernel"), ElementsAre("", ""));
}

TEST(line_table, outlives_the_file) {
  std::string bytes = sample("lines75.cubin");
  const std::uint32_t code = cubin(bytes).section_named(".text.other");
  const line_table table{cubin(bytes)};
  bytes.assign(bytes.size(), '\0');
  EXPECT_EQ(text_of(table.at(code, 0)), "/program/other.cu:40");
}

TEST(line_table, refuses_a_damaged_header) {
  const std::string bytes = sample("lines90.cubin");
  const std::size_t start = start_of_table(bytes);
  const auto read = [](const std::string& damaged) { return line_table(cubin(damaged)); };
  EXPECT_THROW(read(patched<std::uint32_t>(bytes, start, 1 << 20)), unreadable_image);  // length
  EXPECT_THROW(read(patched<std::uint16_t>(bytes, start + 4, 5)), unreadable_image);    // version
  EXPECT_THROW(read(patched<std::uint8_t>(bytes, start + 13, 0)), unreadable_image);  // line range
}

TEST(line_table, refuses_a_call_that_is_inlined_at_a_later_one) {
  const std::string bytes = sample("lines90.cubin");
  const std::size_t opcode = bytes.find(std::string("\0\3\x90", 3), start_of_table(bytes));
  ASSERT_NE(opcode, std::string::npos);
  const std::string damaged = patched<std::uint8_t>(bytes, opcode + 3, 0x7f);
  EXPECT_THROW(line_table{cubin(damaged)}, unreadable_image);
}

}  // namespace
}  // namespace lanemalloc::detail
