#include "block_kernels.cuh"

namespace lanemalloc::test {

block_kernels second_unit() { return local_kernels(); }

}  // namespace lanemalloc::test
