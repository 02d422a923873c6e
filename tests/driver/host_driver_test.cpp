#include <array>
#include <cstdint>

#include "driver/driver.hpp"
#include "support/heaps.hpp"

namespace lanemalloc::test {
namespace {

TEST(host_driver, copies_across_adjacent_mappings) {
  const auto host = detail::open_host_driver();
  const std::size_t granule = host->granule();
  const detail::device_address start = host->reserve(8 * granule);
  EXPECT_EQ(start % granule, 0U);

  detail::mapping low{.address = start + 6 * granule, .bytes = granule};
  detail::mapping high{.address = start + 7 * granule, .bytes = granule};
  ASSERT_TRUE(host->map(low).ok() && host->map(high).ok());
  ASSERT_TRUE(host->allow_access(low.address, 2 * granule).ok());
  const std::array<std::uint64_t, 2> written{11, 22};
  std::array<std::uint64_t, 2> read{};
  host->copy_to_device(high.address - 8, written.data(), sizeof written);
  host->copy_from_device(read.data(), high.address - 8, sizeof read);
  EXPECT_EQ(read, written);
  host->unmap(low);
  host->unmap(high);
}

TEST(host_driver, unmapping_discards_the_contents) {
  const auto host = detail::open_host_driver();
  detail::mapping piece{.address = host->reserve(host->granule()), .bytes = host->granule()};
  auto* word = reinterpret_cast<volatile int*>(piece.address);
  ASSERT_TRUE(host->map(piece).ok());
  *word = 7;
  host->unmap(piece);
  ASSERT_TRUE(host->map(piece).ok());
  EXPECT_EQ(int{*word}, 0);
  host->unmap(piece);
}

TEST(host_driver, says_when_it_cannot_reserve) {
  EXPECT_THAT(error_from([] { (void)detail::open_host_driver()->reserve(std::size_t{1} << 62); }),
              testing::HasSubstr("address space"));
}

}  // namespace
}  // namespace lanemalloc::test
