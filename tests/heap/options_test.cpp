#include <cstdint>
#include <cstdlib>
#include <utility>

#include "common/sizes.hpp"
#include "heap/option_table.hpp"
#include "support/heaps.hpp"

namespace lanemalloc::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr std::uint64_t gib = 1024 * mib;

TEST(sizes, read_as_people_type_them) {
  const std::pair<const char*, std::uint64_t> cases[] = {
      {"0", 0},
      {"4096", 4096},
      {"4096 B", 4096},
      {"64k", 65536},
      {"512M", 512 * mib},
      {"512m", 512 * mib},
      {"512 MiB", 512 * mib},
      {" \t512MB ", 512 * mib},
      {"1.5gb", 1536 * mib},
      {".25 GiB", 256 * mib},
      {"2T", 2048 * gib},
      {"50%", 40 * gib},
      {"12.5 %", 10 * gib},
      {"100%", 80 * gib},
      {"18446744073709551615", UINT64_MAX},
  };
  for (const auto& [text, bytes] : cases) {
    const auto size = detail::parse_size(text);
    EXPECT_EQ(size ? size->on_device_with(80 * gib) : 1, bytes) << text;
  }
}

TEST(sizes, refuse_anything_else) {
  for (const char* text : {"",          " ",
                           ".",         "M",
                           "%",         "-1",
                           "+1",        "1.5",
                           "1,5G",      "1.2.3G",
                           "1e9",       "0x10",
                           "5 1M",      "1Mi",
                           "1MBs",      "1 M B",
                           "1P",        "100.1%",
                           "lots",      "18446744073709551616",
                           "16777216T", "16777215.99999999999999999999T"}) {
    EXPECT_FALSE(detail::parse_size(text).has_value()) << text;
  }
}

TEST(sizes, print_in_the_largest_unit) {
  EXPECT_EQ(detail::format_size(0), "0 B");
  EXPECT_EQ(detail::format_size(1023), "1023 B");
  EXPECT_EQ(detail::format_size(64 * mib), "64 MiB");
  EXPECT_EQ(detail::format_size(1536 * mib), "1.5 GiB");
  EXPECT_EQ(detail::format_size(UINT64_MAX), "16777216 TiB");
}

using heap_options = clean_environment;

TEST_F(heap_options, a_bad_value_names_the_option_and_what_it_accepts) {
  for (const detail::option& entry : detail::option_table()) {
    // Any word could name a file.
    const char* bad = std::string_view(entry.accepted).ends_with("a file") ? "2" : "lots";
    EXPECT_THAT(error_from([&] { options().set(entry.name, bad); }),
                AllOf(HasSubstr(entry.name), HasSubstr(bad), HasSubstr(entry.accepted)));
    setenv(entry.variable, bad, 1);
    EXPECT_THAT(error_making(on_host()),
                AllOf(HasSubstr(entry.variable), HasSubstr(entry.accepted)));
    unsetenv(entry.variable);
  }
}

TEST_F(heap_options, an_unknown_name_lists_the_known_ones) {
  EXPECT_THAT(error_from([] { options().set("limt", "1G"); }),
              AllOf(HasSubstr("\"limt\""), HasSubstr("limit, reserve")));
}

TEST_F(heap_options, the_environment_fills_in_what_the_api_left_out) {
  setenv("LANEMALLOC_LIMIT", "128m", 1);
  setenv("LANEMALLOC_RESERVE", "40 MiB", 1);
  EXPECT_EQ(heap(on_host()).stats().limit_bytes, 128 * mib);

  setenv("LANEMALLOC_LIMIT", "not even read", 1);
  const statistics stats = heap(on_host().limit(64 * mib)).stats();
  EXPECT_EQ(stats.limit_bytes, 64 * mib);
  EXPECT_EQ(stats.mapped_bytes, 40 * mib);
}

TEST_F(heap_options, an_empty_variable_is_unset) {
  setenv("LANEMALLOC_RESERVE", "", 1);
  EXPECT_EQ(heap(on_host()).stats().mapped_bytes, 16 * mib);
}

TEST_F(heap_options, a_limit_rounds_down_and_a_reserve_up) {
  const statistics stats = heap(on_host().limit(65 * mib).reserve(33 * mib)).stats();
  EXPECT_EQ(stats.limit_bytes, 64 * mib);
  EXPECT_EQ(stats.mapped_bytes, 34 * mib);
  EXPECT_EQ(heap(on_host().limit(33 * mib).reserve(33 * mib)).stats().mapped_bytes, 32 * mib);
}

TEST_F(heap_options, a_limit_above_the_device_is_the_device) {
  EXPECT_EQ(heap(on_host().limit(SIZE_MAX)).stats().limit_bytes,
            heap(on_host()).stats().limit_bytes);
}

TEST_F(heap_options, contradictions_are_explained) {
  EXPECT_THAT(error_making(on_host().limit(mib)),
              AllOf(HasSubstr("limit (1 MiB) is too small"), HasSubstr("at least")));
  EXPECT_THAT(error_making(on_host().limit(0)), HasSubstr("too small"));
  EXPECT_THAT(error_making(on_host().limit(32 * mib).reserve(64 * mib)),
              HasSubstr("reserve (64 MiB) is above limit (32 MiB)"));
  EXPECT_THAT(error_making(on_host().reserve(SIZE_MAX)), HasSubstr("more than a heap"));
  EXPECT_THAT(error_making(options().device(-7)), HasSubstr("-7 is not a device"));
}

}  // namespace
}  // namespace lanemalloc::test
