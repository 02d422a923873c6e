// What is loaded in place of what the program passes.
#include <array>
#include <fstream>

#include "integrations/preload/preloaded.hpp"

namespace lanemalloc::test {
namespace {

using fake_cuda::completed_links;
using fake_cuda::handle_in;
using fake_cuda::source_of;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

using loading = preloaded;

constexpr const char* ptx = ".version 8.0 .extern .func free(.param .b64 block);";

TEST_F(loading, relinks_by_every_call_and_from_every_format) {
  program([] {
    for (const char* name : {"cuda12-lz4.fatbin", "cuda13-zstd.fatbin", "cuda13-plain.fatbin"}) {
      const std::string bytes = sample(name);
      const runtime_wrapper wrapper{.fat_binary = bytes.data()};
      std::array<CUmodule, 4> modules{};
      cuModuleLoad(modules.data(), sample_path(name).c_str());
      cuModuleLoadData(&modules[1], bytes.data());
      cuModuleLoadDataEx(&modules[2], ptx, 0, nullptr, nullptr);
      cuModuleLoadFatBinary(&modules[3], &wrapper);
      for (CUmodule each : modules) EXPECT_NE(handle_in(each), nullptr) << name;

      CUlibrary from_file = nullptr;
      cuLibraryLoadFromFile(&from_file, sample_path(name).c_str(), nullptr, nullptr, 0, nullptr,
                            nullptr, 0);
      for (CUlibrary each : {from_file, load_library(&wrapper)}) {
        EXPECT_THAT(source_of(each), AllOf(HasSubstr(".entry kernel"), HasSubstr("[1 0=32]"),
                                           HasSubstr("lanemalloc_relinked_handle")));
      }
    }
  });
}

TEST_F(loading, keeps_the_programs_options) {
  program([] {
    EXPECT_THAT(source_of(load_library(sample("many.fatbin").data())),
                AllOf(StartsWith("[1 0=28 14=1]"), HasSubstr("[1 0=28]")));
    CUlibrary loaded = nullptr;
    std::array names{CU_JIT_MAX_REGISTERS, CU_JIT_WALL_TIME};
    std::array values{reinterpret_cast<void*>(40), reinterpret_cast<void*>(1)};
    load_library(ptx);
    cuLibraryLoadData(&loaded, ptx, names.data(), values.data(), 2, nullptr, nullptr, 0);
    EXPECT_THAT(source_of(loaded), StartsWith("[1 0=40]"));
  });
}

TEST_F(loading, leaves_alone_what_does_not_allocate) {
  program([] {
    const std::string idle = sample("idle.fatbin");
    EXPECT_EQ(source_of(load_library(idle.data())), idle.data());
    EXPECT_EQ(source_of(load_library(nullptr)), nullptr);
    CUmodule loaded = nullptr;
    cuModuleLoad(&loaded, "no such file");
    EXPECT_STREQ(source_of(loaded), "no such file");
    launch();
    EXPECT_EQ(fake_cuda::used_bytes(0), 0U);
  });
}

TEST_F(loading, names_the_flag_for_a_module_without_ptx_and_warns_of_two_heaps) {
  program(
      [] {
        const std::string bytes = sample("no-ptx.fatbin");
        for (int i = 0; i < 2; ++i) EXPECT_EQ(source_of(load_library(bytes.data())), bytes.data());
        load_relinked();
      },
      "^lanemalloc: [^\n]*stays on CUDA's heap[^\n]*-gencode "
      "arch=compute_90,code=compute_90[^\n]*\n"
      "lanemalloc: [^\n]*two heaps[^\n]*\n$");
}

TEST_F(loading, passes_on_what_it_cannot_read_link_or_load) {
  const auto expect_passed_on = [](const std::string& bytes) {
    EXPECT_EQ(source_of(load_library(bytes.data())), bytes.data());
  };
  program([&] { expect_passed_on(patched(sample("cuda13-zstd.fatbin"), 4, char{2})); },
          "cannot be read, and is passed on as it is: its header has an unknown layout");
  program([&] { expect_passed_on(std::string(ptx) + "nonsense"); },
          "stays on CUDA's heap: linking failed.*line 3");
  program([&] { expect_passed_on(ptx); }, "CUDA_VISIBLE_DEVICES", {.architectures = {90, 80}});
  program(
      [&] {
        fake_cuda::set_hook([loads = std::make_shared<int>()](std::string_view call) {
          return call == "cuLibraryLoadData" && ++*loads == 1 ? fake_cuda::error_unknown : 0;
        });
        expect_passed_on(ptx);
      },
      "fails to load with CUDA_ERROR_UNKNOWN");
}

TEST_F(loading, needs_no_context_for_a_library_and_leaves_none) {
  program([] {
    fake_cuda::power_on();
    EXPECT_THAT(source_of(load_relinked()), StartsWith("[1]"));
    EXPECT_EQ(fake_cuda::context_stack_depth(), 0U);
    EXPECT_THAT(fake_cuda::live_objects(), testing::IsEmpty());
  });
}

TEST_F(loading, links_once_for_each_module_driver_and_architecture) {
  const auto expect_links = [](int count, const char* target, const fake_cuda::machine& machine) {
    program(
        [&] {
          EXPECT_THAT(source_of(load_library(ptx)), HasSubstr(target));
          EXPECT_EQ(completed_links(), count);
        },
        "^$", machine);
  };
  expect_links(1, ".target sm_90", {});
  expect_links(0, ".target sm_90", {});
  expect_links(1, ".target sm_90", {.cuda_version = 13010});
  expect_links(1, ".target sm_7", {.architectures = {80, 80}});
}

TEST_F(loading, can_do_without_a_cache) {
  for (int start = 0; start < 2; ++start) {
    program([] {
      setenv("LANEMALLOC_CACHE", "0", 1);
      load_relinked();
      EXPECT_EQ(completed_links(), 1);
    });
  }
}

TEST_F(loading, remembers_which_images_of_a_binary_do_not_allocate) {
  for (int start = 0; start < 2; ++start) {
    program([] {
      load_library(".version 8.0 .extern .func vprintf();");
      EXPECT_THAT(source_of(load_library(ptx)), StartsWith("[1]"));
      std::uintmax_t noted = 0;
      for (const auto& each :
           std::filesystem::recursive_directory_iterator(std::getenv("LANEMALLOC_CACHE"))) {
        if (each.path().extension() == ".set") noted += each.file_size();
      }
      EXPECT_EQ(noted, 16U);
    });
  }
}

TEST_F(loading, relinks_what_the_program_linked_in_this_run_or_an_earlier_one) {
  const std::string cubin = sample("cuda13.cubin");
  const auto expect_relinked = [&] {
    EXPECT_THAT(source_of(load_library(cubin.data())),
                AllOf(StartsWith(std::string("[1]") + ptx), HasSubstr("__global__")));
  };
  program([&] {
    CUlinkState state = nullptr;
    std::string text = ptx;
    void* output = nullptr;
    std::size_t size = 0;
    cuLinkCreate(0, nullptr, nullptr, &state);
    cuLinkAddData(state, CU_JIT_INPUT_PTX, text.data(), text.size() + 1, "", 0, nullptr, nullptr);
    cuLinkAddFile(state, CU_JIT_INPUT_PTX, sample_path("kernel.cu").c_str(), 0, nullptr, nullptr);
    fake_cuda::set_next_link_output(cubin);
    ASSERT_EQ(cuLinkComplete(state, &output, &size), 0);
    EXPECT_EQ(std::string(static_cast<char*>(output), size), cubin);
    cuLinkDestroy(state);
    expect_relinked();
  });
  program(expect_relinked);
}

}  // namespace
}  // namespace lanemalloc::test
