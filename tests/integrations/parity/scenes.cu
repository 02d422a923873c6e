// Plain CUDA that has to behave on lanemalloc's heap as it does on CUDA's. `check` compares the
// two.
//
// usage: scenes SCENE[,SCENE...] NUMBER
//
// NUMBER is the bytes of the block that most scenes take: more than 8 MiB shows whose heap it is.
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>

#include "../../support/expect.cuh"
#include "kernels.cuh"

// The driver's function, with no need to link it.
#define DRIVER(name) DRIVER_SYMBOL(name)
#define DRIVER_SYMBOL(symbol) \
  reinterpret_cast<decltype(&(symbol))>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), #symbol))

// The form that CUDA 12 and 13 both have.
extern "C" CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device);

namespace {

unsigned read_passes() {
  unsigned count = 0;
  cudaDeviceSynchronize();
  cudaMemcpyFromSymbol(&count, passes, sizeof count);
  return count;
}

size_t stack_limit() {
  size_t bytes = 0;
  cudaDeviceGetLimit(&bytes, cudaLimitStackSize);
  return bytes;
}

template <class Kernel>
void print_registers(Kernel kernel) {
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, kernel);
  std::printf("%d ", attributes.numRegs);
}

void registers(size_t /*unused*/) {
  print_registers(take_one);
  print_registers(idle);
  print_registers(track);
  print_registers(trace);
}

void full_blocks(size_t bytes) {
  take_one<<<1, 1>>>(bytes);
  build_shapes<<<1, 1>>>();
  trace<<<1, 1024>>>(3);
  expect(read_passes() == 1025, "virtual calls in a full block");
  track<<<1, 1024>>>(4, 0.5);
  expect(read_passes() == 2049, "allocation in a full block");
}

// The first round waits for the heap to grow, and for slabs to be opened.
void whole_warps(size_t /*unused*/) {
  constexpr unsigned blocks = 32;
  unsigned threads = 0;
  for (const size_t bytes : {4000, 64, 600}) {
    vote_after_calls<<<blocks, 256>>>(bytes);
    expect(read_passes() == (threads += blocks * 256), "a vote after a call through a pointer");
    stay_whole<<<blocks / 4, 256>>>(bytes);
    expect(read_passes() == (threads += blocks / 4 * 256), "a whole warp after malloc and free");
  }
}

// It ends with a fault, so it prints each depth that it reaches. `limit` is 0 for CUDA's default.
void recursion(size_t limit) {
  if (limit != 0) cudaDeviceSetLimit(cudaLimitStackSize, limit);
  for (int depth = 2; depth < 500; ++depth) {
    grow_trees<<<8, 256>>>(depth);
    if (read_passes() != (depth - 1) * 2048U) break;
    std::printf("%d\n", depth);
  }
  std::exit(EXIT_SUCCESS);
}

void limits(size_t bytes) {
  std::printf("%zu ", stack_limit());
  take_one<<<1, 1>>>(bytes);
  std::printf("%zu ", stack_limit());
  for (const size_t limit : {size_t{4096}, size_t{3001}, size_t{1} << 40, size_t{256}}) {
    const cudaError_t status = cudaDeviceSetLimit(cudaLimitStackSize, limit);
    cudaGetLastError();
    std::printf("%d:%zu ", status, stack_limit());
    take_one<<<1, 1>>>(bytes);
  }
  expect(read_passes() == 5, "blocks under each limit");
  cudaDeviceReset();
  take_one<<<1, 1>>>(bytes);
  std::printf("%zu ", stack_limit());
  expect(read_passes() == 1, "a block after a reset");
}

// CUDA's own heap would take that much, if any code were still on it.
void heap_size(size_t bytes) {
  size_t before = 0;
  size_t after = 0;
  size_t total = 0;
  cudaMemGetInfo(&before, &total);
  cudaDeviceSetLimit(cudaLimitMallocHeapSize, total / 2);
  take_one<<<1, 1>>>(bytes);
  expect(read_passes() == 1, "a block");
  cudaMemGetInfo(&after, &total);
  std::printf("%s ", before - after > total / 4 ? "taken" : "spared");
}

void memories(size_t bytes) {
  const float values[4] = {1, 2, 3, 4};
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMallocArray(&array, &format, 4, 1, cudaArraySurfaceLoadStore);
  cudaMemcpy2DToArray(array, 0, 0, values, sizeof values, sizeof values, 1, cudaMemcpyDefault);
  cudaResourceDesc resource{};
  resource.res.array.array = array;
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  cudaSurfaceObject_t surface = 0;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  cudaCreateSurfaceObject(&surface, &resource);
  use_memories<<<1, 4, 4 * sizeof(float)>>>(texture, surface, bytes);
  expect(read_passes() == 4, "textures, surfaces, and shared, constant and initialised memory");
}

void clusters(size_t bytes) {
  int can = 0;
  cudaDeviceGetAttribute(&can, cudaDevAttrClusterLaunch, 0);
  if (can == 0) return;
  cudaLaunchAttribute pair{};
  pair.id = cudaLaunchAttributeClusterDimension;
  pair.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t config{2, 32, 0, nullptr, &pair, 1};
  cudaLaunchKernelEx(&config, share_in_cluster, bytes);
  expect(read_passes() == 2, "a block passed through distributed shared memory");
}

void cooperative(size_t bytes) {
  int each = 0;
  int multiprocessors = 0;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, share_in_grid, 256, 0);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  void* arguments[] = {&bytes};
  cudaLaunchCooperativeKernel(share_in_grid, each * multiprocessors, 256, arguments);
  expect(static_cast<int>(read_passes()) == each * multiprocessors, "a full cooperative grid");
}

void device_launch([[maybe_unused]] size_t bytes) {
#ifdef WITH_DEVICE_LAUNCH
  launch_child<<<1, 1>>>(bytes);
  expect(read_passes() == 2, "a parent's block, and its child's");
#endif
}

// The first launch is a captured one, and the kernel recurses.
void graph(size_t bytes) {
  cudaStream_t stream = nullptr;
  cudaGraph_t captured = nullptr;
  cudaGraphExec_t ready = nullptr;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  take_one<<<1, 1, 0, stream>>>(bytes);
  grow_trees<<<8, 256, 0, stream>>>(12);
  cudaStreamEndCapture(stream, &captured);
  cudaGraphInstantiateWithFlags(&ready, captured, 0);
  for (int round = 0; round < 2; ++round) cudaGraphLaunch(ready, stream);
  expect(read_passes() == 2 * 2049, "a graph");
}

void contexts(size_t bytes) {
  take_one<<<1, 1>>>(bytes);
  for (int round = 0; round < 2; ++round) {
    CUcontext own = nullptr;
    DRIVER(cuCtxCreate_v2)(&own, 0, 0);
    take_one<<<1, 1>>>(bytes);
    grow_trees<<<8, 256>>>(12);
    std::printf("%zu ", stack_limit());
    expect(read_passes() == 2049, "a context of the program's own");
    DRIVER(cuCtxDestroy)(own);
  }
  expect(read_passes() == 1, "the primary context");
}

void green_contexts([[maybe_unused]] size_t bytes) {
#if CUDA_VERSION >= 12050
  cudaFree(nullptr);
  CUdevResource whole{};
  CUdevResource part{};
  unsigned parts = 1;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUstream stream = nullptr;
  CUcontext context = nullptr;
  DRIVER(cuDeviceGetDevResource)(0, &whole, CU_DEV_RESOURCE_TYPE_SM);
  DRIVER(cuDevSmResourceSplitByCount)(&part, &parts, &whole, nullptr, 0, 8);
  DRIVER(cuDevResourceGenerateDesc)(&description, &part, 1);
  DRIVER(cuGreenCtxCreate)(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  expect(DRIVER(cuGreenCtxStreamCreate)(&stream, green, CU_STREAM_NON_BLOCKING, 0) == CUDA_SUCCESS,
         "making a green context");
  take_one<<<1, 1, 0, stream>>>(bytes);
  grow_trees<<<8, 256, 0, stream>>>(12);
  cudaStreamSynchronize(stream);
  std::printf("%zu ", stack_limit());
  take_one<<<1, 1>>>(bytes);
  expect(read_passes() == 2050, "a green context's stream");
  std::printf("%zu ", stack_limit());

  DRIVER(cuCtxFromGreenCtx)(&context, green);
  DRIVER(cuCtxPushCurrent)(context);
  take_one<<<1, 1>>>(bytes);
  expect(read_passes() == 2051, "a current green context");
  std::printf("%zu ", stack_limit());
  DRIVER(cuCtxPopCurrent)(&context);
  DRIVER(cuStreamDestroy)(stream);
  DRIVER(cuGreenCtxDestroy)(green);
  take_one<<<1, 1>>>(bytes);
  expect(read_passes() == 2052, "the primary context, after a green one");
#endif
}

// Lazy loading may wait for running kernels, so a correct program loads the second one beforehand.
void persistent(size_t bytes) {
  cudaFuncAttributes loaded{};
  cudaFuncGetAttributes(&loaded, take_one);
  cudaStream_t streams[2] = {};
  for (cudaStream_t& each : streams) cudaStreamCreateWithFlags(&each, cudaStreamNonBlocking);
  await_pass<<<1, 1, 0, streams[0]>>>();
  take_one<<<1, 1, 0, streams[1]>>>(bytes);
  expect(read_passes() == 2, "a first block while a kernel waits for it");
}

void one_block(size_t bytes) {
  take_one<<<1, 1>>>(bytes);
  expect(read_passes() == 1, "a block");
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(size_t)> scenes{{"registers", registers},
                                                       {"full-blocks", full_blocks},
                                                       {"recursion", recursion},
                                                       {"limits", limits},
                                                       {"heap-size", heap_size},
                                                       {"memories", memories},
                                                       {"clusters", clusters},
                                                       {"cooperative", cooperative},
                                                       {"graph", graph},
                                                       {"device-launch", device_launch},
                                                       {"contexts", contexts},
                                                       {"green-contexts", green_contexts},
                                                       {"one-block", one_block},
                                                       {"persistent", persistent},
                                                       {"whole-warps", whole_warps}};
  if (argc != 3) return 2;
  std::istringstream names(argv[1]);
  for (std::string name; std::getline(names, name, ',');) {
    const auto found = scenes.find(name);
    if (found == scenes.end()) return 2;
    found->second(std::strtoull(argv[2], nullptr, 10));
    // The next scene's first launch is the first in its context.
    if (!names.eof()) cudaDeviceReset();
  }
  std::puts("ok");
}
