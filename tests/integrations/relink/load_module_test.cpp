// load_module, on the fake driver. The process's heap lasts, so each test has a process of its own.
#include <gmock/gmock.h>
#include <lanemalloc/module.h>

#include <lanemalloc/module.hpp>
#include <string>

#include "driver/cuda/context.hpp"
#include "support/fake_cuda/control.hpp"
#include "support/fake_cuda/linker.hpp"
#include "support/fresh_process.hpp"

namespace lanemalloc::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

const std::string ptx = "// A comment\n.version 8.0\n.extern .func free(.param .b64 block);\n";

auto fails_with(const char* reason) {
  return testing::ThrowsMessage<error>(AllOf(StartsWith("lanemalloc: "), HasSubstr(reason)));
}

void on_gpu(const std::function<void()>& body, const char* errors = "^$") {
  in_fresh_process(
      [&] {
        fake_cuda::enter_primary_context(0);
        body();
        EXPECT_THAT(fake_cuda::violations(), IsEmpty());
        EXPECT_TRUE(fake_cuda::capture_mode_is_default());
      },
      errors);
}

TEST(load_module, gives_each_device_one_working_heap) {
  on_gpu([] {
    void* first = fake_cuda::handle_in(load_module(ptx));
    EXPECT_NE(heap_ref(first).malloc(100 << 20), nullptr);

    fake_cuda::enter_new_context(0);
    const auto own = detail::current_cuda_context();
    EXPECT_EQ(fake_cuda::handle_in(load_module(ptx)), first);
    EXPECT_EQ(detail::current_cuda_context()->id, own->id);

    fake_cuda::enter_new_context(1);
    EXPECT_THAT(fake_cuda::handle_in(load_module(ptx)),
                AllOf(testing::NotNull(), testing::Ne(first)));
  });
}

TEST(load_module, spoils_no_capture) {
  on_gpu([] {
    fake_cuda::set_capturing(true);
    EXPECT_NE(fake_cuda::handle_in(load_module(ptx)), nullptr);
  });
}

TEST(load_module, makes_no_heap_for_code_that_does_not_allocate) {
  on_gpu([] {
    EXPECT_NE(load_module(".version 8.0"), nullptr);
    EXPECT_EQ(fake_cuda::used_bytes(0), 0U);
  });
}

TEST(load_module, takes_text_as_files_and_nvrtc_give_it) {
  on_gpu([] {
    for (const std::string& text : {"\xEF\xBB\xBF" + ptx, ptx + '\0', "\r\n" + ptx}) {
      EXPECT_NE(fake_cuda::handle_in(load_module(text)), nullptr);
    }
  });
}

TEST(load_module, links_again_for_a_kernel_with_few_registers) {
  on_gpu([] { EXPECT_NE(load_module(ptx + ".maxnreg 24"), nullptr); });
}

TEST(load_module, says_what_is_wrong) {
  in_fresh_process([] {
    EXPECT_THAT([] { return load_module(ptx); }, fails_with("no current CUDA context"));
    fake_cuda::enter_primary_context(0);
    for (const char* text : {"", "\177ELF", "__global__ void k() {}", "kernel.ptx"}) {
      EXPECT_THAT([&] { return load_module(text); }, fails_with("not PTX"));
    }
    EXPECT_THAT([] { return load_module(ptx + "nonsense"); }, fails_with("line 3; syntax error"));
    EXPECT_THAT(fake_cuda::live_objects(), IsEmpty());
  });
}

TEST(load_module, unloads_the_module_if_there_is_no_heap) {
  on_gpu(
      [] {
        setenv("LANEMALLOC_LIMIT", "much", 1);
        EXPECT_THAT([] { return load_module(ptx); }, fails_with("LANEMALLOC_LIMIT"));
        EXPECT_THAT(fake_cuda::live_objects(), IsEmpty());
      },
      "has no heap");
}

TEST(load_module, reports_to_c_by_its_result) {
  on_gpu([] {
    CUmod_st* loaded = nullptr;
    ASSERT_EQ(lanemalloc_load_module(&loaded, ptx.c_str()), 0);
    EXPECT_NE(fake_cuda::handle_in(loaded), nullptr);
    EXPECT_EQ(lanemalloc_load_module(&loaded, nullptr), -1);
    EXPECT_EQ(loaded, nullptr);
    EXPECT_STREQ(lanemalloc_last_error(), "lanemalloc: `ptx` is NULL");
    EXPECT_EQ(lanemalloc_load_module(nullptr, ptx.c_str()), -1);
  });
}

}  // namespace
}  // namespace lanemalloc::test
