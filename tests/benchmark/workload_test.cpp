#include "workload.hpp"

#include <gmock/gmock.h>

namespace bench {
namespace {

TEST(workload, every_standard_one_parses_under_its_own_name) {
  for (const standard_workload& standard : standard_workloads()) {
    EXPECT_EQ(parse_workload(standard.name).name, standard.name);
  }
}

TEST(workload, settings_override_the_standard_one_that_they_start_from) {
  const workload work = parse_workload("large:threads=64,lanes=0xf0,block=32");
  EXPECT_EQ(work.kind, pattern::batch);
  EXPECT_EQ(work.grid.threads, 64U);
  EXPECT_EQ(work.grid.lanes, 0xf0U);
  EXPECT_EQ(work.block_threads, 32U);
  EXPECT_EQ(work.grid.min_bytes, 64U << 10);
  EXPECT_EQ(work.grid.max_bytes, 4U << 20);
}

TEST(workload, one_size_replaces_a_range) {
  const workload work = parse_workload("churn:size=20K");
  EXPECT_EQ(work.grid.min_bytes, 20U << 10);
  EXPECT_EQ(work.grid.max_bytes, 20U << 10);
}

TEST(workload, fill_has_a_size_for_each_phase) {
  EXPECT_THAT(parse_workload("fill").sizes, testing::ElementsAre(400, 1 << 20, 3000, 80));
  EXPECT_THAT(parse_workload("fill:sizes=8+1K").sizes, testing::ElementsAre(8, 1024));
}

TEST(workload, programs_stands_for_all_of_them) {
  std::vector<std::string> names;
  for (const workload& work : parse_workloads({"churn", "programs"})) names.push_back(work.name);
  EXPECT_THAT(names, testing::ElementsAre("churn", "rows", "cells", "map", "trees", "temporaries",
                                          "few-temporaries", "bystander"));
  EXPECT_EQ(parse_workloads({}).size(), standard_workloads().size());
}

TEST(workload, a_mistake_is_refused_and_quoted) {
  for (const char* text : {"nothing",
                           "batch:colour=red",
                           "batch:threads",
                           "batch:threads=0",
                           "batch:threads=-1",
                           "batch:threads=12x",
                           "batch:block=2048",
                           "batch:size=4",
                           "batch:size=3GiB",
                           "batch:size=64..16",
                           "batch:size=50%",
                           "batch:stride=2",
                           "batch:threads=1000,stride=3",
                           "batch:heap=100",
                           "live-1m:live=1000",
                           "live-1m:lanes=1",
                           "rows:threads=1000",
                           "map:block=16",
                           "trees:lanes=1",
                           "temporaries:longest=33",
                           "fill:sizes=",
                           "fill:sizes=4MiB,heap=2MiB"}) {
    EXPECT_THAT([&] { parse_workload(text); },
                testing::ThrowsMessage<std::invalid_argument>(testing::StartsWith(text)));
  }
}

}  // namespace
}  // namespace bench
