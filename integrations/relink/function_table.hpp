// Has the driver say where it has put a cubin's functions, for which it has no call. Each function
// throws `unreadable_image`.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "relink/cubin.hpp"

namespace lanemalloc::detail {

// A variable of allocator.cu's.
constexpr const char* function_table_name = "lanemalloc_functions";

// The symbols of the functions that call the heap, and of the kernels that may come to call those.
// Each starts a section.
std::set<std::uint32_t> callers_of_the_heap(const cubin& code);

// `code`, in which that variable holds `first`, and then the address of each of these symbols.
std::string with_function_table(const cubin& code, std::uint64_t first,
                                const std::vector<std::uint32_t>& functions);

}  // namespace lanemalloc::detail
