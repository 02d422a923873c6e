#include "preload/notices.hpp"

#include <cstdio>
#include <mutex>
#include <set>

#include "common/error_text.hpp"
#include "common/immortal.hpp"

namespace lanemalloc::detail {
namespace {

class notices {
 public:
  void say(const std::string& text, const char* reason = "") {
    const std::string line = "lanemalloc: " + text + without_prefix(reason) + '\n';
    const std::scoped_lock lock(mutex_);
    if (said_.insert(line).second) std::fputs(line.c_str(), stderr);
  }

  void count_module(bool is_relinked) {
    {
      const std::scoped_lock lock(mutex_);
      (is_relinked ? has_relinked_ : has_left_behind_) = true;
      if (!has_relinked_ || !has_left_behind_) return;
    }
    say("this process now has two heaps, lanemalloc's and CUDA's; a block can be read and written "
        "from any module, but must be freed on the heap that it came from: CUDA's free can fault "
        "or corrupt memory when it is given one of lanemalloc's");
  }

 private:
  std::mutex mutex_;
  std::set<std::string> said_;
  bool has_relinked_ = false;
  bool has_left_behind_ = false;
};

}  // namespace

void note_relinked() { immortal<notices>().count_module(true); }

void note_left_behind(const std::string& module_name, const char* reason) {
  immortal<notices>().say(module_name + " allocates, and stays on CUDA's heap: ", reason);
  immortal<notices>().count_module(false);
}

void note_unreadable(const std::string& module_name, const char* reason) {
  immortal<notices>().say(module_name + " cannot be read, and is passed on as it is: ", reason);
}

void note_unattached(const std::string& module_name, const char* reason) {
  immortal<notices>().say(module_name + " has no heap, so its malloc returns NULL: ", reason);
}

}  // namespace lanemalloc::detail
