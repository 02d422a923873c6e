// LLVM prints each global and each instruction on one line.
#include "cc/ir_edits.hpp"

#include <fmt/format.h>

#include <sstream>
#include <string_view>

namespace lanemalloc::detail::standalone {
namespace {

// How the runtime's declarations qualify a global variable, on the module's target.
std::string_view global_space(const std::string& module) {
  return module.find("\ntarget triple = \"amdgcn") == std::string::npos ? "" : "addrspace(1) ";
}

void expose_list(std::string& module, std::string_view kind) {
  const std::string_view space = global_space(module);
  const std::string before = fmt::format("\n@llvm.global_{} = appending global [", kind);
  const std::string after = fmt::format("\n@lanemalloc_{} = {}constant [", kind, space);
  unsigned long count = 0;
  if (const std::size_t at = module.find(before); at != std::string::npos) {
    count = std::stoul(module.substr(at + before.size(), 12));
    module.replace(at, before.size(), after);
  } else {
    module += after + "1 x { i32, ptr, ptr }] zeroinitializer\n";
  }
  module += fmt::format("\n@lanemalloc_{}_count = {}constant i32 {}\n", kind, space, count);
}

}  // namespace

std::string expose_startup_lists(const std::string& module) {
  std::string edited = module;
  expose_list(edited, "ctors");
  expose_list(edited, "dtors");
  return edited;
}

std::string fence_atomic_updates(const std::string& module) {
  std::string edited;
  std::istringstream lines(module);
  for (std::string line; std::getline(lines, line);) {
    const bool is_update =
        line.starts_with("  %") && line.find(" = atomicrmw ") != std::string::npos;
    const auto is = [&](const char* order) {
      return is_update && line.find(fmt::format(" {}, align ", order)) != std::string::npos;
    };
    if (is("seq_cst")) edited += "  fence seq_cst\n";
    if (is("release") || is("acq_rel")) edited += "  fence release\n";
    edited += line + '\n';
    if (is("acquire") || is("acq_rel") || is("seq_cst")) edited += "  fence acquire\n";
  }
  return edited;
}

// clang puts the block in which the paths meet right after the one that releases the guard.
std::string join_after_initializers(const std::string& module) {
  std::string edited;
  std::istringstream lines(module);
  bool has_released = false;
  for (std::string line; std::getline(lines, line);) {
    edited += line + '\n';
    if (line.starts_with("  call void @__cxa_guard_release(")) has_released = true;
    const bool is_label = !line.empty() && line[0] != ' ';
    if (!has_released || !is_label) continue;
    has_released = false;
    if (line == "}") continue;
    edited +=
        "  fence syncscope(\"wavefront\") release\n"
        "  call void asm sideeffect \"\", \"~{memory}\"() convergent nounwind\n"
        "  fence syncscope(\"wavefront\") acquire\n";
  }
  return edited;
}

std::string await_write_backs(const std::string& assembly) {
  std::string edited;
  std::istringstream lines(assembly);
  for (std::string line; std::getline(lines, line);) {
    edited += line + '\n';
    if (line.starts_with("\tbuffer_wbl2")) edited += "\ts_waitcnt vmcnt(0)\n";
  }
  return edited;
}

}  // namespace lanemalloc::detail::standalone
