// The least program that allocates. It has to behave as any CUDA program does with no GPU.
#include <cstdio>

__global__ void allocate(int** block) {
  delete *block;
  *block = new int(7);
}

int main() {
  delete new int;
  int** block = nullptr;
  const cudaError_t status = cudaMallocManaged(&block, sizeof *block);
  if (status == cudaSuccess) *block = nullptr;
  allocate<<<1, 1>>>(block);
  if (status != cudaSuccess) {
    std::puts(cudaGetLastError() == status ? "no GPU" : "the launch lost its error");
    return 0;
  }
  int value = 0;
  cudaDeviceSynchronize();
  cudaMemcpy(&value, *block, sizeof value, cudaMemcpyDeviceToHost);
  std::puts(value == 7 ? "allocated" : "wrong value");
  return 0;
}
