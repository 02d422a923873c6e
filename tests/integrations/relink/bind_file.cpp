// usage: bind_file CUBIN [OUTPUT]
//
// Binds a cubin to the allocator and audits the result, as a load does, but with no driver. Then it
// does the same as for a tracked heap, writes OUTPUT.stamped, and prints the sites that it finds.
// With no OUTPUT the cubin has the allocator compiled in, and its sites are only printed.
#include <cstdio>
#include <fstream>
#include <stdexcept>

#include "relink/allocator_code.hpp"
#include "relink/bind.hpp"
#include "relink/module_image.hpp"
#include "relink/stamps.hpp"
#include "support/shell.hpp"
#include "yield_count.hpp"

int main(int argc, char** argv) try {
  namespace detail = lanemalloc::detail;
  if (argc != 2 && argc != 3) return 2;
  const std::string program_bytes = lanemalloc::test::file_contents(argv[1]);
  const detail::cubin program(program_bytes);
  if (detail::is_plainly_idle(detail::image_in(program_bytes), program.architecture())) {
    throw std::runtime_error("it would be passed over as idle");
  }
  const auto bind = [&](bool finds_callers) {
    const std::string allocator_bytes =
        detail::allocator_cubin(program.architecture(), finds_callers);
    const detail::cubin allocator(allocator_bytes);
    if (lanemalloc::test::count_yields(allocator) != 0) throw std::runtime_error("it yields");
    std::string bound = detail::bind_allocator(program, allocator);
    detail::audit_binding(program, detail::cubin(bound), detail::stack_bytes_of(allocator));
    return bound;
  };
  detail::code_sites sites;
  sites.first_stamp = 1;
  const std::string stamped =
      detail::with_stamps(detail::cubin(argc == 2 ? program_bytes : bind(true)), sites);
  for (const auto& function : sites.functions) {
    for (const auto& [offset, site] : function.calls) std::puts(describe(site).c_str());
  }
  for (const auto& site : sites.inlined) std::puts(describe(site).c_str());
  if (argc == 2) return 0;
  const bool is_written = std::ofstream(argv[2], std::ios::binary) << bind(false) &&
                          std::ofstream(argv[2] + std::string(".stamped"), std::ios::binary)
                              << stamped;
  return is_written ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
