// Shell scripts stand in for the workers, so that every verdict is reached without a GPU.
#include "trial.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "report.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class trial_test : public testing::Test {
 protected:
  trial_test() { fs::create_directories(workers_); }
  ~trial_test() override { fs::remove_all(workers_); }

  trial run_script(const std::string& allocator, const std::string& script) {
    const fs::path worker = worker_path(workers_, allocator);
    std::ofstream(worker) << "#!/bin/sh\n" << script << "\n";
    fs::permissions(worker, fs::perms::owner_all);
    return run_trial(workers_, allocator, work, seconds);
  }

  trial run_reporting(const std::string& allocator, const measurement& result) {
    return run_script(allocator, "echo '" + to_json_text(result) + "'");
  }

  workload work = parse_workload("same-16:heap=100MiB");
  unsigned seconds = 60;

 private:
  fs::path workers_ = fs::temp_directory_path() / ("bench-test-" + std::to_string(getpid()));
};

TEST_F(trial_test, figures_reach_the_table_side_by_side) {
  measurement ours;
  ours.total_us = 50;
  ours.mapped_bytes = 100 << 20;
  ours.peak_live_bytes = 16 << 20;
  measurement theirs;
  theirs.total_us = 1000;
  const std::vector trials = {run_reporting("cuda", theirs), run_reporting("lanemalloc", ours)};

  EXPECT_EQ(fault_of(work, trials[1]), "");
  EXPECT_THAT(table({work}, {"floor", "cuda", "lanemalloc"}, seconds).row(work, trials),
              testing::ContainsRegex(" - +1000.0 +50.0 [|] +20.0x .* 100 +16\n$"));
}

TEST_F(trial_test, corruption_fails_any_real_allocator) {
  measurement result;
  result.corrupt = 3;
  EXPECT_EQ(fault_of(work, run_reporting("lanemalloc", result)), "3 corrupt blocks");
  EXPECT_EQ(fault_of(work, run_reporting("cuda", result)), "3 corrupt blocks");
  EXPECT_EQ(fault_of(work, run_reporting("floor", result)), "");
}

TEST_F(trial_test, a_program_fails_on_a_wrong_answer_and_lanemalloc_on_any_null) {
  work = parse_workload("trees");
  measurement result;
  result.nulls = 4;
  EXPECT_EQ(fault_of(work, run_reporting("lanemalloc", result)), "4 NULLs");
  EXPECT_EQ(fault_of(work, run_reporting("another", result)), "");
  result.corrupt = 2;
  EXPECT_EQ(fault_of(work, run_reporting("another", result)), "2 wrong answers");
}

TEST_F(trial_test, a_long_name_keeps_its_column) {
  work = parse_workload("trees");
  measurement result;
  result.total_us = 7;
  const table layout({work}, {"floor", "quite-a-long-name"}, seconds);
  EXPECT_THAT(layout.header(), testing::EndsWith("workload        floor quite-a-long-name\n"));
  EXPECT_EQ(layout.row(work, {run_reporting("quite-a-long-name", result)}),
            "trees               -               7.0\n");
}

TEST_F(trial_test, a_null_fails_lanemalloc_only_while_the_heap_has_room) {
  measurement result;
  result.nulls = 1;
  result.peak_live_bytes = 50 << 20;
  EXPECT_THAT(fault_of(work, run_reporting("lanemalloc", result)), HasSubstr("1 NULLs"));
  EXPECT_EQ(fault_of(work, run_reporting("cuda", result)), "");
  EXPECT_EQ(fault_of(parse_workload("fill"), run_reporting("lanemalloc", result)), "");
  result.peak_live_bytes = 90 << 20;
  EXPECT_EQ(fault_of(work, run_reporting("lanemalloc", result)), "");
}

TEST_F(trial_test, a_null_is_due_where_running_threads_ask_for_more_than_the_heap) {
  work = parse_workload("churn:heap=100MiB");
  measurement result;
  result.nulls = 1;
  result.peak_live_bytes = 50 << 20;
  result.demand_bytes = 60 << 20;
  EXPECT_THAT(fault_of(work, run_reporting("lanemalloc", result)), HasSubstr("1 NULLs"));
  result.demand_bytes = 120 << 20;
  EXPECT_EQ(fault_of(work, run_reporting("lanemalloc", result)), "");
}

TEST_F(trial_test, live_bytes_are_marked_only_where_they_were_not_counted) {
  work = parse_workload("churn");
  const table layout({work}, {"lanemalloc"}, seconds);
  measurement result;
  result.peak_live_bytes = 50 << 20;
  EXPECT_THAT(layout.row(work, {run_reporting("lanemalloc", result)}), testing::EndsWith(" 50\n"));
  result.peak_live_is_estimate = true;
  EXPECT_THAT(layout.row(work, {run_reporting("lanemalloc", result)}), testing::EndsWith(" ~50\n"));
}

TEST_F(trial_test, a_worker_is_stopped_at_the_time_limit) {
  seconds = 1;
  const trial theirs = run_script("cuda", "exec sleep 100");
  EXPECT_EQ(fault_of(work, theirs), "");
  EXPECT_THAT(table({work}, {"cuda"}, seconds).row(work, {theirs}), HasSubstr("over 1 s"));
  EXPECT_EQ(fault_of(work, run_script("lanemalloc", "exec sleep 100")), "it ran out of time");
}

TEST_F(trial_test, a_crash_is_shown_with_its_message) {
  const trial ours = run_script("lanemalloc", "echo illegal address >&2; exit 1");
  EXPECT_EQ(fault_of(work, ours), "it crashed");
  EXPECT_THAT(table({work}, {"lanemalloc"}, seconds).row(work, {ours}),
              HasSubstr("lanemalloc: illegal address"));
}

TEST_F(trial_test, a_worker_gets_its_workload_and_limit) {
  EXPECT_EQ(run_script("lanemalloc", "echo $1 $LANEMALLOC_LIMIT >&2; exit 1").errors,
            "same-16:heap=100MiB 104857600\nthe worker ended with status 1\n");
}

TEST_F(trial_test, an_unreadable_result_counts_as_a_crash) {
  EXPECT_EQ(fault_of(work, run_script("lanemalloc", "echo {}")), "it crashed");
}

}  // namespace
}  // namespace bench
