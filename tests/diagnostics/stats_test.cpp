// LANEMALLOC_STATS.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "diagnostics/fixture.hpp"
#include "support/faults.hpp"
#include "support/shell.hpp"

namespace lanemalloc::diagnostics {
namespace {

class stats : public fixture {
 protected:
  // Leaves a quarter of the blocks of one class, none of another, and two runs.
  static void use(const heap& owner) {
    orders held = take(owner, 4096, 1024);
    std::sort(held.begin(), held.end(),
              [](const order& a, const order& b) { return a.block < b.block; });
    for (std::size_t index = 0; index < held.size(); index += 4) held[index].block = nullptr;
    run(owner, held, verb::free);
    run(owner, take(owner, 10, 48), verb::free);
    take(owner, 2, mib);
  }
};

TEST_F(stats, are_printed_by_size_class) {
  const std::string printed = printed_by(plain().limit(64 * mib).set("stats", "1"), use);
  EXPECT_THAT(printed, HasSubstr("live 3 MiB in 1026 blocks"));
  EXPECT_THAT(printed, HasSubstr("limit 64 MiB"));
  EXPECT_THAT(printed, testing::ContainsRegex(" 48 B +0 +0 B "));
  EXPECT_THAT(printed,
              testing::ContainsRegex(" 1024 B +1024 +1 MiB +4[.0-9]* MiB +7[5-7]\\.[0-9]%"));
  EXPECT_THAT(printed, testing::ContainsRegex("whole pages +2 +2 MiB"));
  EXPECT_EQ(occurrences(printed, "lanemalloc: "), occurrences(printed, "\n"));
}

TEST_F(stats, are_written_as_json_for_each_heap_of_the_process) {
  const auto path =
      std::filesystem::temp_directory_path() / ("lanemalloc stats " + std::to_string(getpid()));
  const options settings = plain().limit(64 * mib).set("stats", path);
  EXPECT_EQ(printed_by(settings, use), "");
  EXPECT_EQ(printed_by(settings, [](const heap&) {}), "");
  const nlohmann::json written = nlohmann::json::parse(std::ifstream(path));
  std::filesystem::remove(path);

  EXPECT_EQ(written["version"], 1);
  ASSERT_EQ(written["heaps"].size(), 2U);
  EXPECT_EQ(written["heaps"][1]["classes"].size(), 0U);
  const nlohmann::json& first = written["heaps"][0];
  EXPECT_EQ(first["device"].is_null(), !is_on_gpu());
  EXPECT_EQ(first["live_blocks"], 1026);
  EXPECT_EQ(first["live_bytes"], 3 * mib);
  EXPECT_EQ(first["limit_bytes"], 64 * mib);
  EXPECT_EQ(first["runs"]["live_blocks"], 2);
  EXPECT_NEAR(first["fragmentation"].get<double>(), 0.52, 0.04);
  EXPECT_LE(first["longest_free_bytes"], first["free_bytes"]);
  ASSERT_EQ(first["classes"].size(), 2U);
  EXPECT_EQ(first["classes"][1]["block_bytes"], 1024);
  EXPECT_EQ(first["classes"][1]["live_blocks"], 1024);
  EXPECT_GE(first["classes"][1]["refills"], 64);
  EXPECT_NEAR(first["classes"][1]["fragmentation"].get<double>(), 0.76, 0.02);
}

class stats_file : public stats {
 protected:
  std::string add_a_heap() {
    return printed_by(plain().set("stats", path), [](const heap&) {});
  }
  [[nodiscard]] nlohmann::json heaps() const {
    return nlohmann::json::parse(std::ifstream(path))["heaps"];
  }

  test::scratch_directory scratch;
  std::filesystem::path path = scratch.path() / "stats.json";
};

TEST_F(stats_file, has_the_heaps_of_every_process_that_shares_it) {
  if (is_on_gpu()) GTEST_SKIP() << "CUDA does not survive a fork";
  std::multiset<pid_t> writers;
  for (int rank = 0; rank < 8; ++rank) {
    writers.insert(test::fork_to([&] {
      for (int made = 0; made < 5; ++made) EXPECT_EQ(add_a_heap(), "");
    }));
  }
  for (const pid_t writer : writers) EXPECT_EQ(test::status_of(writer), 0);
  std::multiset<pid_t> found;
  for (const nlohmann::json& each : heaps()) found.insert(each["pid"].get<pid_t>());
  EXPECT_EQ(found.size(), 40U);
  for (const pid_t writer : writers) EXPECT_EQ(found.count(writer), 5U);
}

TEST_F(stats_file, keeps_what_it_held_however_that_was_saved) {
  for (const std::string text :
       {"{\"version\": 1, \"heaps\": [\n  {\"device\": 7, \"classes\": []}]}\n",
        "\xef\xbb\xbf{\r\n \"heaps\": [\r\n  {\"device\": 7}\r\n ],\r\n \"version\": 1\r\n}\r\n",
        R"({"note":"\"heaps\":[]\\","version":1,"heaps":[{"device":7,"x":"]"}],"y":[]})"}) {
    std::ofstream(path) << text;
    EXPECT_EQ(add_a_heap(), "");
    ASSERT_EQ(heaps().size(), 2U) << text;
    EXPECT_EQ(heaps()[0]["device"], 7);
    EXPECT_EQ(heaps()[1]["pid"], getpid());
  }
}

TEST_F(stats_file, that_holds_something_else_is_left_alone_for_one_beside_it) {
  for (const std::string text : {"results of a week", R"({"version": 1, "heaps": [{"a": 1})",
                                 R"({"version": 12, "heaps": []})"}) {
    std::ofstream(path) << text;
    const std::string printed = add_a_heap();
    EXPECT_EQ(test::file_contents(path), text);
    const std::size_t start = printed.rfind(" are in ") + 8;
    const std::string beside = printed.substr(start, printed.size() - start - 1);
    EXPECT_THAT(test::file_contents(beside), HasSubstr("peak_bytes")) << printed;
  }
}

TEST_F(stats_file, that_is_standard_output_keeps_the_output_of_the_program_too) {
  if (is_on_gpu()) GTEST_SKIP() << "a forked child cannot use CUDA";
  std::fflush(stdout);
  const pid_t program = test::fork_to([&] {
    ASSERT_NE(std::freopen(path.c_str(), "w", stdout), nullptr);
    std::fputs("before\n", stdout);
    printed_by(plain().set("stats", "/dev/stdout"), [](const heap&) {});
    std::fputs("after\n", stdout);
    std::fflush(stdout);
  });
  EXPECT_EQ(test::status_of(program), 0);
  EXPECT_THAT(test::file_contents(path), testing::MatchesRegex("before\n.*peak_bytes.*\nafter\n"));
}

TEST_F(stats, are_switched_by_any_word_for_on_or_off) {
  for (const char* on : {"y", "Y", "yes", "1\r", " true ", "enabled"}) {
    EXPECT_THAT(printed_by(plain().set("stats", on), [](const heap&) {}), HasSubstr("the heap on"));
  }
  for (const char* off : {"n", "N", "none", "0\r"}) {
    EXPECT_EQ(printed_by(plain().set("stats", off), [](const heap&) {}), "");
    EXPECT_FALSE(std::filesystem::exists(off));
  }
}

TEST_F(stats, say_so_if_their_file_cannot_be_written) {
  for (const std::string path : {"/nonexistent/stats.json", "/dev/full"}) {
    EXPECT_THAT(printed_by(plain().set("stats", path), [](const heap&) {}),
                HasSubstr("lanemalloc: cannot write the statistics to " + path + ": "));
  }
}

}  // namespace
}  // namespace lanemalloc::diagnostics
