// For test programs that are built as users build theirs, without GoogleTest.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

// Ends the program unless `holds`, or if a call of CUDA has failed.
inline void expect(bool holds, const char* what) {
  const cudaError_t status = cudaGetLastError();
  if (holds && status == cudaSuccess) return;
  std::printf("failed: %s (%s)\n", what, cudaGetErrorName(status));
  std::exit(EXIT_FAILURE);
}
