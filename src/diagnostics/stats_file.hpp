// The file that LANEMALLOC_STATS names, which any number of processes may share.
#pragma once

#include <string>

namespace lanemalloc::detail {

// The machine's name, in characters that need no quoting in JSON or in a file name.
std::string host_name();

// Adds `heap`, a JSON object, to the end of the file's "heaps". A file that holds anything else, or
// that cannot be locked, is left alone, and one beside it is used. Throws if neither can be
// written.
void add_to_stats_file(const std::string& heap, const std::string& path);

}  // namespace lanemalloc::detail
