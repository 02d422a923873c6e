// The host function that handlers.cpp serves and scenes.cpp calls.
#pragma once

#include <lanemalloc/host_ref.hpp>

using length_plus = lanemalloc::host_function<lanemalloc::user_opcode(7), long(const char*, long)>;
