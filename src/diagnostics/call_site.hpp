// From a caller, as platform/caller.hpp has it, to the place in the program's source.
#pragma once

#include <array>
#include <atomic>
#include <compare>
#include <cstdint>
#include <lanemalloc/base/config.hpp>
#include <string>

namespace lanemalloc::detail {

// What is not known is empty, or zero.
struct call_site {
  auto operator<=>(const call_site&) const = default;

  std::string kernel;
  std::string function;  // empty if it is the kernel itself
  std::string file;
  std::uint32_t line = 0;
};

// It makes no driver call. On the CPU it may run addr2line.
call_site site_of(u64 caller, int device);

// Such as "helper(int) in make(int**) at /src/make.cu:12". Empty if nothing is known.
std::string describe(const call_site& site);

// A call_site that can pass between binaries. Each text ends in a zero.
struct site_text {
  std::array<char, 1024> kernel;
  std::array<char, 1024> function;
  std::array<char, 1024> file;
  std::uint32_t line;
};

// Only the binary that loads a GPU's code knows its callers, and any other may own the heap. So the
// first has one of these, with a note of this type.
#define LANEMALLOC_CALLERS_NOTE 2  // NOLINT(modernize-macro-to-enum): it is part of an asm's text
struct callers_record {
  u32 version;
  std::atomic<bool (*)(u64 caller, site_text& found) noexcept> find{nullptr};
};

}  // namespace lanemalloc::detail
