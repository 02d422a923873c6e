// Changes to a linked program's LLVM IR and assembly, for which LLVM's tools have no option.
#pragma once

#include <string>

namespace lanemalloc::detail::standalone {

// Turns the lists of constructors and destructors into plain arrays with counts, which the runtime
// walks itself. They then run alike on every target, when the loader says, and on one thread.
std::string expose_startup_lists(const std::string& module);

// Puts fences around each read-modify-write that is not relaxed: LLVM 22 drops their order on
// nvptx.
std::string fence_atomic_updates(const std::string& module);

// For waves that run in lockstep, where `__cxa_guard_acquire` lets a lane past while another lane
// of its wave has the initializer still to run. This has the wave come together after each local
// static's initialization, at a point that no optimization may copy or move a read across. The
// module must not have been optimized.
std::string join_after_initializers(const std::string& module);

// Has AMD assembly wait for each write-back of the L2 cache. LLVM 22 can leave that out of a
// release, as platform/amdgcn.hpp explains.
std::string await_write_backs(const std::string& assembly);

}  // namespace lanemalloc::detail::standalone
