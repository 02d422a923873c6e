// Makes machine code tell a tracked heap where each call comes from: see platform/caller.hpp.
//
// Where the allocator is inlined, each call has a blank stamp of its own, which gets a number.
// Where it is linked, its entry points pass on their return address, and the driver writes the
// addresses of the program's functions to a table. Each function throws `unreadable_image`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diagnostics/call_site.hpp"
#include "relink/cubin.hpp"

namespace lanemalloc::detail {

struct code_sites {
  struct function {
    std::string kernel;                        // empty unless it is one
    std::map<std::uint32_t, call_site> calls;  // by the offset that each returns to
  };

  // Of the linked allocator's `caller`, in an instance whose table has `addresses`. Nothing if
  // that caller is not of this instance.
  [[nodiscard]] std::optional<call_site> find(std::uint64_t caller,
                                              const std::vector<std::uint64_t>& addresses) const;

  std::uint32_t first_stamp = 0;    // the linked allocator's
  std::vector<function> functions;  // the table has the first stamp, and then their addresses
  std::vector<call_site> inlined;   // by stamp, from the one after the first
};

// Whether a symbol's name, or a text of PTX, shows that the allocator has been compiled in.
bool names_inlined_allocator(std::string_view text);

// The allocator that was built with LANEMALLOC_FINDS_CALLERS, made to read its return addresses.
std::string with_return_addresses(const cubin& allocator);

// Finished code, with its stamps from `sites.first_stamp` on and its table. It fills in the rest of
// `sites`. Of the program's instructions it changes only those constants.
std::string with_stamps(const cubin& code, code_sites& sites);

}  // namespace lanemalloc::detail
