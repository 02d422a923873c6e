#include "block_kernels.cuh"

namespace lanemalloc::test {

block_kernels plugin_opened() { return local_kernels(); }

}  // namespace lanemalloc::test
