// `lanemalloc info`, with a driver and compilers of the test's making.
#include "tools/cli/command.hpp"

namespace lanemalloc::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class info_command : public command {
 protected:
  void add_compiler(const char* name, const std::string& says) const {
    std::ofstream(scratch().path() / name) << "#!/bin/sh\necho '" << says << "'\n";
    std::filesystem::permissions(scratch().path() / name, std::filesystem::perms::owner_all);
  }

  [[nodiscard]] std::string report(const std::string& variables = "") const {
    const outcome result = run("info", "PATH=" + test::quoted(scratch().path()) + " " + variables);
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.errors, "");
    return result.output;
  }
};

TEST_F(info_command, describes_the_driver_and_each_device) {
  if (!has_cuda()) GTEST_SKIP() << "built without nvcc";
  EXPECT_THAT(report("LD_LIBRARY_PATH=" FAKE_DRIVER_DIRECTORY),
              AllOf(ContainsRegex("driver +for CUDA 13.0\n"),
                    ContainsRegex("GPU 1 +Fake GPU, sm_90, 1 GiB, virtual memory"),
                    ContainsRegex("a heap on the GPU +yes")));
}

TEST_F(info_command, says_what_to_do_about_a_driver_that_does_not_load) {
  std::ofstream(scratch().path() / "libcuda.so.1") << "not a library";
  EXPECT_THAT(report("LD_LIBRARY_PATH=."), AllOf(HasSubstr("install NVIDIA's driver"),
                                                 ContainsRegex("a heap on the GPU +no: ")));
}

TEST_F(info_command, judges_compilers_by_their_versions) {
  add_compiler("nvcc", "Cuda compilation tools, release 12.6, V12.6.85");
  EXPECT_THAT(report(), AllOf(ContainsRegex("nvcc +12.6, /"), ContainsRegex("--for nvcc +yes"),
                              ContainsRegex("clang +none: install clang")));
  add_compiler("clang++", "Debian clang version 14.0.6");
  EXPECT_THAT(report(), ContainsRegex("14.0.6, .*too old: install"));
  add_compiler("clang++-22", "Debian clang version 22.1.8 (1)");
  EXPECT_THAT(report(), ContainsRegex("--for clang-cuda +yes"));
  add_compiler("nvcc", "");
  EXPECT_THAT(report(), HasSubstr("gives no version: install the CUDA toolkit"));
}

TEST_F(info_command, names_the_cache) {
  EXPECT_THAT(report("LANEMALLOC_CACHE= XDG_CACHE_HOME= HOME=/h"),
              HasSubstr(" /h/.cache/lanemalloc\n"));
  EXPECT_THAT(report("LANEMALLOC_CACHE= XDG_CACHE_HOME=/x"), HasSubstr(" /x/lanemalloc\n"));
  EXPECT_THAT(report("LANEMALLOC_CACHE=off"), ContainsRegex("cache +none"));
}

}  // namespace
}  // namespace lanemalloc::test
