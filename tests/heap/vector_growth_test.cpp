#include <gmock/gmock.h>

#include <cstddef>
#include <lanemalloc/vector.hpp>
#include <set>

namespace lanemalloc::test {
namespace {

TEST(vector_growth, is_fourfold_while_the_block_is_small_and_then_twofold) {
  vector<int> values;
  std::set<std::size_t> bytes;
  while (values.size() < 200) {
    ASSERT_TRUE(values.push_back(0));
    bytes.insert(values.capacity() * sizeof(int));
  }
  EXPECT_THAT(bytes, testing::ElementsAre(16, 64, 256, 512, 1024));
}

}  // namespace
}  // namespace lanemalloc::test
