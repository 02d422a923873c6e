// The file that LANEMALLOC_STATS names, which any number of processes may share.
#pragma once

#include <string>

namespace lanemalloc::detail {

// The machine's name, in characters that need no quoting in JSON or in a file name.
std::string host_name();

// Appends `heap`, a JSON object, to the file's "heaps". If the file holds anything else or cannot
// be locked, one beside it is used. Throws if neither can be written.
void add_to_stats_file(const std::string& heap, const std::string& path);

}  // namespace lanemalloc::detail
