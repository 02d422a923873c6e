// The linker's --wrap sends each of GCC's OpenACC regions here, `async` ones when they are queued.
// `parallel`, `kernels` and `serial` all start through GOACC_parallel_keyed.
#include <array>
#include <bit>
#include <cstdarg>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "openmp/attach.hpp"
#include "openmp/gcc_stack.hpp"

namespace openmp = lanemalloc::detail::openmp;

extern "C" {
void* acc_deviceptr(void* host_address);
int acc_get_device_type();
int acc_get_device_num(int type);
}

namespace {

// A launch ends in a list of words: keys, each followed by its operands, and then 0. C++ cannot
// pass on a variable list, so it is copied and passed with zeros after it.
using launch_words = std::array<unsigned, 128>;

// The layout of a key is in GCC's gomp-constants.h.
unsigned operand_count(unsigned key) {
  constexpr unsigned dimensions = 1;
  constexpr unsigned queue = 2;
  constexpr unsigned waits = 3;
  constexpr unsigned field_mask = 0xffff;
  const unsigned field = key & field_mask;
  switch (key >> 28) {
    case dimensions:
      return static_cast<unsigned>(std::popcount(field));
    case queue:
      return field == field_mask ? 1 : 0;
    case waits:
      return field;
    default:
      std::fprintf(stderr, "lanemalloc: this GCC starts OpenACC regions with an unknown key, %#x\n",
                   key);
      std::abort();
  }
}

launch_words copy_of(std::va_list list) {
  launch_words words{};
  std::size_t count = 0;
  while (const unsigned key = va_arg(list, unsigned)) {
    const std::size_t end = count + 1 + operand_count(key);
    if (end >= words.size()) {
      std::fputs(
          "lanemalloc: an OpenACC region waits for over 120 queues; use a `wait` directive\n",
          stderr);
      std::abort();
    }
    words[count++] = key;
    while (count < end) words[count++] = va_arg(list, unsigned);
  }
  return words;
}

void attach_current_device() {
  constexpr int nvidia = 5;  // acc_device_nvidia
  // Gives this thread its device, as the region would. Until then the runtime reports the default
  // type, and not one that another thread has chosen for the process.
  acc_deviceptr(nullptr);
  if (acc_get_device_type() != nvidia) return;
  openmp::attach_before_region(acc_get_device_num(nvidia), openmp::make_room_on_stack);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

void __real_GOACC_parallel_keyed(int inverted_flags, void (*region)(void*), std::size_t count,
                                 void** addresses, std::size_t* sizes, unsigned short* kinds, ...);

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): the signature is GCC's
void __wrap_GOACC_parallel_keyed(int inverted_flags, void (*region)(void*), std::size_t count,
                                 void** addresses, std::size_t* sizes, unsigned short* kinds, ...) {
  std::va_list list;
  va_start(list, kinds);
  const launch_words words = copy_of(list);
  va_end(list);

  constexpr unsigned stays_on_host = 1;
  if ((~static_cast<unsigned>(inverted_flags) & stays_on_host) == 0) attach_current_device();
  const auto launch = [&](auto... word) {
    __real_GOACC_parallel_keyed(inverted_flags, region, count, addresses, sizes, kinds, word...);
  };
  std::apply(launch, words);
}

// Shutting a device down unloads its code, and the binding with it. The second name is Fortran's.
void __real_acc_shutdown(int type);
void __real_acc_shutdown_h_(const int* type);

void __wrap_acc_shutdown(int type) {
  __real_acc_shutdown(type);
  openmp::detach_all();
}

void __wrap_acc_shutdown_h_(const int* type) {
  __real_acc_shutdown_h_(type);
  openmp::detach_all();
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
