// The lanemalloc command, run from a prefix that each test lays out for itself.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

struct outcome {
  int status;
  std::string output;
  std::string errors;
};

class command : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = fs::temp_directory_path() / "lanemalloc-cli-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    scratch_ = fs::canonical(name);
    prefix_ = scratch_ / "prefix";
    for (const char* file :
         {INCLUDE_DIRECTORY "/lanemalloc/heap.hpp", LIB_DIRECTORY "/liblanemalloc.a",
          LIB_DIRECTORY "/liblanemalloc_override.a"}) {
      fs::create_directories((prefix_ / file).parent_path());
      std::ofstream(prefix_ / file).flush();
    }
    fs::create_directories(program().parent_path());
    fs::copy_file(CLI_PATH, program());
  }

  void TearDown() override { fs::remove_all(scratch_); }

  [[nodiscard]] const fs::path& prefix() const { return prefix_; }
  [[nodiscard]] fs::path program() const { return prefix_ / BIN_DIRECTORY / "lanemalloc"; }

  void move_prefix(const char* name) {
    fs::rename(prefix_, scratch_ / name);
    prefix_ = scratch_ / name;
  }

  [[nodiscard]] outcome run(const std::string& arguments) const {
    return run(program(), arguments);
  }

  [[nodiscard]] outcome run(const fs::path& path, const std::string& arguments) const {
    std::ostringstream line;
    line << path << " >" << scratch_ / "output" << " 2>" << scratch_ / "errors" << ' ' << arguments;
    // NOLINTNEXTLINE(bugprone-command-processor): users run it from a shell too.
    const int status = std::system(line.str().c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read("output"), read("errors")};
  }

  // A failure must print nothing that $(lanemalloc flags) would hand to the compiler.
  void expect_failure(const std::string& arguments, int status, const char* reason) const {
    const outcome result = run(arguments);
    EXPECT_EQ(result.status, status) << arguments;
    EXPECT_EQ(result.output, "") << arguments;
    EXPECT_THAT(result.errors, AllOf(StartsWith("lanemalloc: "), HasSubstr(reason)));
  }

 private:
  [[nodiscard]] std::string read(const char* name) const {
    std::ostringstream text;
    text << std::ifstream(scratch_ / name).rdbuf();
    return text.str();
  }

  fs::path scratch_;
  fs::path prefix_;
};

TEST_F(command, prints_its_version_and_help) {
  EXPECT_EQ(run("--version").output, "lanemalloc " CLI_VERSION "\n");
  EXPECT_EQ(run("--help").status, 0);
  EXPECT_THAT(run("--help").output, HasSubstr("flags"));
  EXPECT_THAT(run("flags --help").output, HasSubstr("--arch"));
}

TEST_F(command, flags_follow_a_moved_prefix) {
  move_prefix("elsewhere");
  const outcome result = run("flags");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.errors, "");
  EXPECT_THAT(result.output, AllOf(HasSubstr("-I" + (prefix() / INCLUDE_DIRECTORY).string() + " "),
                                   HasSubstr("-L" + (prefix() / LIB_DIRECTORY).string() + " ")));
}

TEST_F(command, flags_see_through_a_symbolic_link) {
  const fs::path link = prefix().parent_path() / "link";
  fs::create_symlink(program(), link);
  EXPECT_THAT(run(link, "flags").output, HasSubstr(prefix().string()));
}

TEST_F(command, flags_are_for_nvcc_and_take_an_architecture) {
  const std::string plain = run("flags").output;
  EXPECT_EQ(run("flags --for nvcc").output, plain);
  EXPECT_EQ(run("flags --arch sm_90a").output, "-arch=sm_90a " + plain);
}

TEST_F(command, refuses_what_it_does_not_know) {
  expect_failure("", 2, "command is required");
  expect_failure("flag", 2, "not expected: flag");
  expect_failure("flags --arch", 2, "--arch");
  expect_failure("flags --for hip", 1, "no flags for 'hip'");
  expect_failure("flags --arch 90", 1, "such as sm_90");
  expect_failure("flags --arch ''", 1, "such as sm_90");
}

TEST_F(command, refuses_a_path_that_a_shell_would_split) {
  move_prefix("two words");
  expect_failure("flags", 1, "white space");
}

TEST_F(command, says_what_is_missing) {
  fs::remove(prefix() / LIB_DIRECTORY / "liblanemalloc_override.a");
  expect_failure("flags", 1, "built without nvcc");
  fs::remove(prefix() / LIB_DIRECTORY / "liblanemalloc.a");
  expect_failure("flags", 1, "cannot find");
}

TEST_F(command, notices_that_its_output_was_lost) {
  expect_failure("flags >/dev/full", 1, "cannot write");
}

}  // namespace
