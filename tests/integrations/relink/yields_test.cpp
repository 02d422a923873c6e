// Which functions of a linked program lose their yields.
#include "relink/yields.hpp"

#include <gtest/gtest.h>

#include <lanemalloc/heap.hpp>

#include "relink/allocator_code.hpp"
#include "yield_count.hpp"

namespace lanemalloc::detail {
namespace {

std::string with_a_yield_in_each_function(const cubin& code) {
  std::string bytes(code.bytes());
  for (std::uint32_t section = 1; section < code.section_count(); ++section) {
    if (!code.name_of(section).starts_with(".text.")) continue;
    write_at(bytes, code.section(section).sh_offset, instruction{.low = 0x7946, .high = 0});
  }
  return bytes;
}

// NVIDIA's linker has joined this allocator to anchor.cu, which stands for the program.
TEST(yields, go_from_the_functions_that_a_program_calls_but_stay_in_its_own) {
  std::string linked;
  try {
    linked = with_a_yield_in_each_function(cubin(allocator_cubin(80)));
  } catch (const error& absent) {
    GTEST_SKIP() << absent.what();
  }
  const std::string result = without_allocators_yields(cubin(linked));
  for (const char* entry : {".text.malloc", ".text.free", ".text.__cuda_syscall_aligned_malloc"}) {
    ASSERT_EQ(test::count_yields(cubin(linked), entry), 1) << entry;
    EXPECT_EQ(test::count_yields(cubin(result), entry), 0) << entry;
  }
  EXPECT_EQ(test::count_yields(cubin(result), ".text.lanemalloc_anchor"), 1);
}

}  // namespace
}  // namespace lanemalloc::detail
