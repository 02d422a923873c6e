// `lanemalloc info`: what works on this machine, and what to install for the rest.
#pragma once

#include <string>

namespace lanemalloc::detail {

std::string machine_report();

}  // namespace lanemalloc::detail
