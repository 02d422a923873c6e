// Sharing a heap between shared libraries. This program is not itself linked with the drop-in.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

#include "support/fake_cuda/control.hpp"
#include "support/fresh_process.hpp"

namespace lanemalloc::test {
namespace {

class plugin {
 public:
  explicit plugin(const std::string& name)
      : file_(PLUGIN_DIRECTORY "/libmock_" + name + ".so"),
        library_(dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr) throw std::runtime_error(dlerror());
  }

  [[nodiscard]] void* launch() const { return launch_kernel_of(*this); }

  [[nodiscard]] void* launch_kernel_of(const plugin& owner) const {
    return find<void*(const void*)>("plugin_launch")(owner.find<const void*()>("plugin_kernel")());
  }

  // Returns whether that unloaded it.
  [[nodiscard]] bool close() const {
    dlclose(library_);
    return dlopen(file_.c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr;
  }

 private:
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(library_, name));
  }

  std::string file_;
  void* library_;
};

TEST(rendezvous, libraries_with_their_own_runtimes_share_one_heap) {
  in_fresh_process([] {
    const plugin a("static_a");
    const plugin b("static_b");
    void* const seen = b.launch();
    const std::size_t one_heap = fake_cuda::used_bytes(0);
    EXPECT_NE(seen, nullptr);
    EXPECT_EQ(a.launch(), seen);
    EXPECT_EQ(fake_cuda::used_bytes(0), one_heap);
  });
}

TEST(rendezvous, only_the_heaps_owner_outlasts_dlclose) {
  in_fresh_process([] {
    const plugin owner("static_a");
    const plugin guest("static_b");
    void* const seen = guest.launch();
    EXPECT_NE(seen, nullptr);
    EXPECT_FALSE(owner.close());
    EXPECT_TRUE(guest.close());
    EXPECT_EQ(plugin("static_b").launch(), seen);
  });
}

TEST(rendezvous, a_launch_reaches_a_later_library_on_the_same_runtime) {
  in_fresh_process([] {
    const plugin launcher("shared_a");
    void* const seen = launcher.launch();
    EXPECT_NE(seen, nullptr);
    const plugin late("shared_b");
    EXPECT_EQ(launcher.launch_kernel_of(late), seen);
    EXPECT_TRUE(late.close());
    EXPECT_EQ(launcher.launch(), seen);
  });
}

TEST(rendezvous, another_version_is_refused) {
  in_fresh_process(
      [] {
        const plugin foreign("foreign");
        EXPECT_EQ(plugin("static_a").launch(), nullptr);
        EXPECT_EQ(fake_cuda::used_bytes(0), 0);
      },
      "^lanemalloc: .*libmock_static_a.so .* cannot share a heap with .*libmock_foreign.so "
      "\\(ABI 1\\)[^\n]*\n$");
}

}  // namespace
}  // namespace lanemalloc::test
