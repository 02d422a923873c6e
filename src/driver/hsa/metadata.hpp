// What a code object says of its kernels. The runtime does not tell where their arguments go.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lanemalloc::detail::hsa {

// It lies within its kernel's `argument_bytes`.
struct kernel_parameter {
  std::string kind;
  std::uint32_t offset = 0;
  std::uint32_t bytes = 0;

  // The launcher fills it, and not the caller.
  [[nodiscard]] bool is_hidden() const { return kind.starts_with("hidden_"); }
};

struct kernel_description {
  std::string name;
  std::string symbol;
  std::vector<kernel_parameter> parameters;
  std::uint32_t argument_bytes = 0;
  std::uint32_t group_bytes = 0;    // static shared memory
  std::uint32_t private_bytes = 0;  // the stack that the compiler could account for
  bool has_dynamic_stack = false;   // recursion or calls through pointers need more
  std::uint32_t most_threads = 0;   // in a block
  std::uint32_t wave_lanes = 0;
};

struct code_description {
  std::string architecture;  // such as "gfx942", without features
  std::vector<kernel_description> kernels;
};

// Throws `lanemalloc::error` unless the kernel's own parameters have exactly these sizes.
void require_parameters(const kernel_description& kernel, const std::vector<std::size_t>& sizes);

// For code objects of version 4 and later. Throws `lanemalloc::error` for anything else.
code_description describe_code_object(std::string_view elf);

// The size of a linked code object that the program itself holds, and so can be trusted.
std::size_t code_object_bytes(const void* elf);
// One of several such that lie end to end. Empty if none is for that architecture.
std::string_view code_object_for(std::string_view architecture, std::string_view all);

}  // namespace lanemalloc::detail::hsa
