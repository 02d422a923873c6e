// The jumps between the steps of the allocator. Every test on an sm_90 GPU runs them.
#include "relink/tail_calls.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <lanemalloc/heap.hpp>

#include "common/bytes.hpp"
#include "relink/allocator_code.hpp"
#include "relink/instruction.hpp"
#include "support/shell.hpp"

namespace lanemalloc::detail {
namespace {

// The functions that the one of this name jumps to or calls.
std::vector<std::string_view> targets_of(const cubin& code, const std::string& name) {
  const std::vector<symbol> symbols = code.symbols();
  std::vector<std::string_view> targets;
  for (const Elf64_Rela& each :
       read_all<Elf64_Rela>(code.contents(code.section_named(".rela.text." + name)))) {
    const symbol& target = symbols.at(ELF64_R_SYM(each.r_info));
    if (target.is_function() && target.name != name) targets.push_back(target.name);
  }
  return targets;
}

class sm_90_steps : public testing::Test {
 protected:
  void SetUp() override {
    try {
      (void)allocator_cubin(90);
    } catch (const error& absent) {
      GTEST_SKIP() << absent.what();
    }
  }
};

TEST_F(sm_90_steps, lead_from_each_fast_path_to_the_rest) {
  const std::string bytes = allocator_cubin(90);
  const cubin code(bytes);
  using testing::ElementsAre;
  EXPECT_THAT(targets_of(code, "malloc"), testing::Contains("lanemalloc_malloc_fork"));
  // A fast path that called anything would save registers on the stack.
  EXPECT_THAT(targets_of(code, "lanemalloc_malloc_apart"),
              ElementsAre("lanemalloc_malloc_apart_fork"));
  EXPECT_THAT(targets_of(code, "lanemalloc_malloc_together"),
              ElementsAre("lanemalloc_malloc_together_fork"));
  EXPECT_THAT(targets_of(code, "lanemalloc_free_apart"), ElementsAre("lanemalloc_free_rest_fork"));
  EXPECT_THAT(targets_of(code, "lanemalloc_free_together"),
              ElementsAre("lanemalloc_free_rest_fork"));
  EXPECT_THAT(targets_of(code, "lanemalloc_free_rest_fork"),
              ElementsAre("lanemalloc_free_rest", "lanemalloc_leave"));
}

TEST_F(sm_90_steps, leave_one_way_out_of_malloc_and_free) {
  for (const bool finds_callers : {false, true}) {
    const std::string bytes = allocator_cubin(90, finds_callers);
    const cubin code(bytes);
    int steps = 0;
    for (std::uint32_t section = 1; section < code.section_count(); ++section) {
      // A step's name goes on after that of the function.
      const std::string_view name = code.name_of(section);
      if (!name.starts_with(".text.lanemalloc_malloc_") &&
          !name.starts_with(".text.lanemalloc_free_")) {
        continue;
      }
      ++steps;
      EXPECT_EQ(std::ranges::count(read_all<instruction>(code.contents(section)),
                                   instruction::return_opcode, &instruction::opcode),
                0)
          << name;
    }
    EXPECT_GT(steps, 10);
  }
}

TEST(tail_calls, are_not_made_for_other_gpus) {
  const std::string bytes = test::file_contents(SAMPLE_DIRECTORY "/allocator120.cubin");
  EXPECT_EQ(with_tail_calls(cubin(bytes)), bytes);
}

TEST(tail_calls, are_refused_in_code_that_lacks_the_steps) {
  const std::string bytes = test::file_contents(SAMPLE_DIRECTORY "/allocator90.cubin");
  EXPECT_THROW((void)with_tail_calls(cubin(bytes)), unreadable_image);
}

}  // namespace
}  // namespace lanemalloc::detail
