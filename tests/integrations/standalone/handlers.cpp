// A library for `lanemalloc exec --handlers`. It is not linked with lanemalloc.
#include <cstring>
#include <lanemalloc/host_server.hpp>

#include "programs/handled.hpp"

void lanemalloc_add_handlers(lanemalloc::host_server& server) {
  server.handle<length_plus>([](const char* text, long more) { return std::strlen(text) + more; });
}
