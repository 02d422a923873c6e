#include "block_kernels.cuh"
#include "forms.cuh"

namespace lanemalloc::test {
namespace {

__global__ void allocate_one(form chosen, void** block) { *block = allocate_by(chosen); }
__global__ void free_one(form chosen, void** block) { free_by(chosen, *block); }
__global__ void measure_one(void** block, size_t* bytes) { *bytes = usable_size_of(*block); }

}  // namespace

block_kernels first_unit() { return local_kernels(); }

void allocate_by_form(form chosen, void** block) { allocate_one<<<1, 1>>>(chosen, block); }
void free_by_form(form chosen, void** block) { free_one<<<1, 1>>>(chosen, block); }
void measure_block(void** block, size_t* bytes) { measure_one<<<1, 1>>>(block, bytes); }

}  // namespace lanemalloc::test
