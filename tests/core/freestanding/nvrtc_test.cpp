// NVRTC has no standard headers, and needs no GPU to compile.
#include <gmock/gmock.h>
#include <nvrtc.h>

#include <array>
#include <string>

namespace {

TEST(nvrtc, compiles_the_device_headers_without_a_warning) {
  nvrtcProgram program = nullptr;
  ASSERT_EQ(nvrtcCreateProgram(&program, "#include <core/freestanding/every_call.cpp>", "test.cu",
                               0, nullptr, nullptr),
            NVRTC_SUCCESS);
  const std::array flags = {"--std=c++17", "--gpu-architecture=compute_75",
                            "-I" SOURCE_DIR "/include", "-I" SOURCE_DIR "/tests"};
  const nvrtcResult compiled = nvrtcCompileProgram(program, flags.size(), flags.data());

  const auto text_of = [&](auto get_size, auto get_text) {
    std::size_t size = 0;
    get_size(program, &size);
    std::string text(size, '\0');
    get_text(program, text.data());
    return text.substr(0, text.find('\0'));
  };
  const std::string log = text_of(nvrtcGetProgramLogSize, nvrtcGetProgramLog);
  const std::string ptx = text_of(nvrtcGetPTXSize, nvrtcGetPTX);
  nvrtcDestroyProgram(&program);

  ASSERT_EQ(compiled, NVRTC_SUCCESS) << log;
  EXPECT_EQ(log, "");
  EXPECT_THAT(ptx, testing::HasSubstr(".entry every_call"));
  EXPECT_THAT(ptx, testing::HasSubstr("atom."));
  EXPECT_THAT(ptx, testing::Not(testing::HasSubstr(".extern .func")));
}

}  // namespace
