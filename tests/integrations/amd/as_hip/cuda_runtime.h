// Lets the CUDA tests that need nothing special be compiled as HIP.
#pragma once

#include "cuda_runtime_api.h"
