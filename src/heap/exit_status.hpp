// What happens at the very end of `exit`, after every static destructor.
#pragma once

namespace lanemalloc::detail {

// Has `last_words` run then. This binary stays loaded for it. It is the same function in each call.
void run_after_destructors(void (*last_words)() noexcept) noexcept;

// Makes the process end with `status` in place of 0, unless that is 0 too. A child of `fork` does
// not. In `exit` it takes effect if run_after_destructors has been called.
void fail_the_process(int status) noexcept;
// For any other way of ending.
int final_status(int status) noexcept;

}  // namespace lanemalloc::detail
