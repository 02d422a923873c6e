#include "gcc_archive.hpp"

#include <fmt/format.h>

#include <sstream>
#include <string_view>

namespace lanemalloc::detail {

std::string_view gcc_device_ptx();
std::string_view gcc_openacc_ptx();

namespace {

// The linker knows a definition only by the comment before it.
std::string as_gcc_object(std::string_view ptx) {
  constexpr std::string_view prefix = "lanemalloc_as_";  // in gcc_device.cu
  std::string object;
  std::istringstream lines{std::string(ptx)};
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t name = line.find(prefix); name != std::string::npos) {
      line.erase(name, prefix.size());
      if (line.starts_with(".weak .func")) {
        object += fmt::format("// BEGIN GLOBAL FUNCTION DEF: {}\n",
                              line.substr(name, line.find('(', name) - name));
      }
    }
    object += line + '\n';
  }
  return object;
}

}  // namespace

std::string openmp::gcc_archive(directives model) {
  const std::string_view ptx = model == directives::openmp ? gcc_device_ptx() : gcc_openacc_ptx();
  if (ptx.empty()) return {};
  std::string object = as_gcc_object(ptx);
  if (object.size() % 2 != 0) object += '\n';
  // The member's name, time, owner, group, mode and size.
  return fmt::format("!<arch>\n{:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n{}", "lanemalloc.o/", 0, 0, 0,
                     644, object.size(), object);
}

}  // namespace lanemalloc::detail
