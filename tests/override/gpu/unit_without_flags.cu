#include "block_kernels.cuh"

namespace lanemalloc::test {

block_kernels unit_without_flags() { return local_kernels(); }

}  // namespace lanemalloc::test
