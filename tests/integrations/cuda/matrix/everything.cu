// Every form of allocation, and those that Thrust and CUB make for themselves. Only compiled.
#include <thrust/execution_policy.h>
#include <thrust/memory.h>

#include <cub/block/block_reduce.cuh>

#include "../gpu/forms.cuh"

using lanemalloc::test::form;

__global__ void __launch_bounds__(1024, 1) every_form(form chosen, void** blocks, size_t* bytes) {
  blocks[0] = allocate_by(chosen);
  free_by(chosen, blocks[1]);
  *bytes = lanemalloc::test::usable_size_of(blocks[2]);
}

__global__ void through_libraries(int** blocks, int count) {
  blocks[0] = thrust::get_temporary_buffer<int>(thrust::seq, count).first.get();
  thrust::free(thrust::seq, blocks[1]);
  *blocks[2] = cub::BlockReduce<int, 128>().Sum(count);
}

void launch_everything() { every_form<<<1, 1>>>(form{}, nullptr, nullptr); }

void* allocate_on_the_host() {
  delete new (std::nothrow) int;
  return lanemalloc::test::allocate_anywhere();
}
