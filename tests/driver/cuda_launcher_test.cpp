// Loading and launching a program, on the fake driver. Its GPU is an sm_90.
#include <vector>

#include "driver/launcher.hpp"
#include "support/fake_cuda/fixture.hpp"

namespace lanemalloc::test {
namespace {

using testing::HasSubstr;

class cuda_launcher : public fake_cuda_test {
 protected:
  static auto open(const char* architecture = "sm_90") {
    return detail::loaded_program({architecture, "machine code", "ptx"}, 1024);
  }
};

TEST_F(cuda_launcher, takes_only_architectures_that_the_gpu_can_run) {
  EXPECT_EQ(detail::cuda_architecture(), "sm_90");
  for (const char* fit : {"sm_75", "sm_90", "sm_90a"}) EXPECT_NO_THROW(open(fit)) << fit;
  for (const char* unfit : {"sm_100", "sm_89a", "sm_80f", "spirv"}) {
    EXPECT_EQ(error_from([&] { open(unfit); }),
              std::string("lanemalloc: the image is for ") + unfit +
                  ", but the GPU is sm_90; build it with --arch sm_90");
  }
}

TEST_F(cuda_launcher, says_why_it_cannot_start) {
  fail_every("cuInit", fake_cuda::error_no_device);
  EXPECT_THAT(error_from([] { open(); }), HasSubstr("cannot use GPU 0"));
  fail_every("cuCtxSetLimit", fake_cuda::error_out_of_memory);
  EXPECT_THAT(error_from([] { open(); }), HasSubstr("smaller --stack"));
  fake_cuda::set_hook([](std::string_view call) {
    return call.starts_with("cuModuleLoad") ? fake_cuda::error_unknown : 0;
  });
  EXPECT_THAT(error_from([] { open(); }), HasSubstr("cannot load the kernels"));
}

TEST_F(cuda_launcher, falls_back_on_ptx_and_tells_running_from_faulted) {
  std::vector<std::uint64_t> given;
  fake_cuda::define_kernel("entry", [&](void** arguments) {
    given = {*static_cast<std::uint64_t*>(arguments[0]), *static_cast<unsigned*>(arguments[1])};
  });
  fail_every("cuModuleLoadData", fake_cuda::error_unknown);
  const auto program = open();
  program.code->start("entry", {}, 0x1234, 2);
  EXPECT_THAT(given, testing::ElementsAre(0x1234, 2));
  EXPECT_THAT(program.device->poll(), testing::FieldsAre(false, ""));
  fail_every("cuStreamQuery", 600);
  EXPECT_THAT(program.device->poll(), testing::FieldsAre(true, ""));
  fail_every("cuStreamQuery", fake_cuda::error_unknown);
  EXPECT_THAT(program.device->poll(), testing::FieldsAre(false, HasSubstr("CUDA")));
}

}  // namespace
}  // namespace lanemalloc::test
