// How a program's calls come to reach the hooks. This one has none until it opens a library.
#include <dlfcn.h>
#include <unistd.h>

#include <stdexcept>
#include <string>
#include <thread>

#include "integrations/cuda/mock/program.hpp"

namespace lanemalloc::test {
namespace {

using fake_cuda::handle_in;
using installation = on_fake_driver;

class plugin {
 public:
  explicit plugin(const std::string& name)
      : file_(PLUGIN_DIRECTORY "/libmock_" + name + ".so"),
        library_(dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr) throw std::runtime_error(dlerror());
  }

  [[nodiscard]] bool holds(void* function) const {
    Dl_info place{};
    return dladdr(function, &place) != 0 && place.dli_fname == file_;
  }

  void hoard(std::size_t bytes) const {
    reinterpret_cast<void (*)(std::size_t)>(dlsym(library_, "plugin_hoard"))(bytes);
  }

  [[nodiscard]] CUlibrary value_of(const char* variable) const {
    return *static_cast<CUlibrary*>(dlsym(library_, variable));
  }

  // Returns whether that unloaded it.
  [[nodiscard]] bool close() const {
    dlclose(library_);
    return dlopen(file_.c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr;
  }

 private:
  std::string file_;
  void* library_;
};

// As a real driver does when it starts.
void start_a_thread() { std::thread(pause).detach(); }

void* by_symbol(const char* name) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name); }

// As CUDA's runtime does it.
void* by_asking(const char* name, int version = 12000, cuuint64_t flags = 0) {
  using finder = decltype(&cuGetProcAddress_v2);
  void* function = by_symbol("cuGetProcAddress_v2");
  reinterpret_cast<finder>(function)("cuGetProcAddress", &function, 12000, 0, nullptr);
  reinterpret_cast<finder>(function)(name, &function, version, flags, nullptr);
  return function;
}

TEST_F(installation, gives_a_hook_for_just_the_function_that_it_stands_for) {
  program([] {
    const plugin hooks("a");
    EXPECT_TRUE(hooks.holds(by_symbol("cuModuleLoadData")));
    EXPECT_TRUE(hooks.holds(dlsym(RTLD_DEFAULT, "cuModuleLoadData")));
    EXPECT_FALSE(hooks.holds(by_symbol("cuDriverGetVersion")));
    EXPECT_EQ(by_symbol("cuArrayCreate_v2"), nullptr);

    EXPECT_TRUE(hooks.holds(by_asking("cuLibraryLoadData")));
    EXPECT_FALSE(hooks.holds(by_asking("cuLibraryLoadData", 99000)));
    EXPECT_FALSE(hooks.holds(by_asking("cuDriverGetVersion")));
    EXPECT_EQ(by_asking("cuLibraryUnload"), nullptr);

    // The fake driver's per-thread version is the one that fails.
    void* per_thread = by_asking("cuGraphLaunch", 12000, 2);
    EXPECT_TRUE(hooks.holds(per_thread));
    EXPECT_EQ(reinterpret_cast<decltype(&cuGraphLaunch)>(per_thread)(nullptr, nullptr),
              fake_cuda::error_unknown);
  });
}

TEST_F(installation, reaches_calls_that_were_bound_and_pointers_that_were_kept) {
  program([] {
    start_a_thread();
    static void* volatile kept = nullptr;
    kept = by_asking("cuLibraryLoadData");
    EXPECT_FALSE(is_bound(load_allocating()));
    const plugin hooks("a");
    EXPECT_TRUE(hooks.holds(kept));
    EXPECT_TRUE(is_bound(load_allocating()));
  });
}

TEST_F(installation, happens_once_and_only_its_library_outlasts_dlclose) {
  program([] {
    const plugin owner("a");
    const plugin guest("b");
    EXPECT_TRUE(owner.holds(by_symbol("cuModuleLoadData")));
    EXPECT_FALSE(owner.close());
    EXPECT_TRUE(guest.close());
    CUlibrary loaded = load_allocating();
    launch();
    EXPECT_NE(handle_in(loaded), nullptr);
  });
}

TEST_F(installation, makes_room_in_the_own_heaps_of_every_library) {
  program([] {
    enable_trimming();
    const plugin owner("a");
    plugin("b").hoard(std::size_t{800} << 20);
    CUdeviceptr memory = 0;
    EXPECT_EQ(cuMemAlloc(&memory, std::size_t{900} << 20), CUDA_SUCCESS);
  });
}

TEST_F(installation, leaves_the_loaders_lock_to_a_constructor_that_waits_for_a_thread) {
  program([] {
    const plugin hooks("a");
    const plugin eager("eager");
    EXPECT_NE(handle_in(eager.value_of("eagerly_loaded")), nullptr);
  });
}

TEST_F(installation, makes_no_call_of_a_driver_that_has_not_started) {
  program([] {
    fake_cuda::set_hook([](std::string_view call) {
      ADD_FAILURE() << call;
      return 0;
    });
    const plugin hooks("a");
  });
}

TEST_F(installation, says_when_it_comes_too_late) {
  program(
      [] {
        fake_cuda::set_hook([](std::string_view call) {
          return call == "cuCtxSetLimit" ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
        });
        start_a_thread();
        const plugin first("a");
        const plugin second("b");
      },
      "^lanemalloc: the module of kernel allocates, and came before lanemalloc[^\n]*\n$");
}

TEST_F(installation, is_refused_beside_another_version) {
  program(
      [] {
        const plugin foreign("foreign");
        const plugin refused("a");
        EXPECT_FALSE(is_bound(load_allocating()));
      },
      "^lanemalloc: .*libmock_a.so .* cannot share a heap with .*libmock_foreign.so "
      "\\(ABI 1\\)[^\n]*\n$");
}

#ifdef PRELOAD_PATH
TEST_F(installation, by_preloading_serves_the_program_and_its_libraries) {
  setenv("LD_PRELOAD", PRELOAD_PATH, 1);
  program([] {
    CUlibrary first = load_allocating();
    EXPECT_TRUE(plugin("a").close());
    CUlibrary second = load_allocating();
    launch();
    EXPECT_NE(handle_in(first), nullptr);
    EXPECT_EQ(handle_in(second), handle_in(first));
    // What comes next depends on who asks: after the program, it is the preloaded library.
    EXPECT_EQ(dlsym(RTLD_NEXT, "dlsym"), dlsym(RTLD_DEFAULT, "dlsym"));
  });
}

// Of two preloaded libraries, the second is started first, as a program's own would be.
TEST_F(installation, by_preloading_comes_before_every_constructor) {
  setenv("LD_PRELOAD", PRELOAD_PATH ":" PLUGIN_DIRECTORY "/libmock_eager.so", 1);
  in_fresh_process([] { EXPECT_TRUE(is_bound(plugin("eager").value_of("eagerly_loaded"))); });
}
#endif

}  // namespace
}  // namespace lanemalloc::test
