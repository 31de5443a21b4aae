// Launches.

#include <cstdio>
#include <cstring>
#include <string>

#include "runtime.h"

namespace {

using channel::Trace;
using channel::Word;

// What stands between <<< and >>>. The arguments may launch kernels of their own.
struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
  Trace trace;
};
constexpr int MAX_NESTING = 8;
thread_local Configuration configurations[MAX_NESTING];
thread_local unsigned depth;

cudaError_t launch(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                   cudaStream_t stream, bool is_cooperative, const Trace& trace = Trace::here(),
                   const dim3* cluster = nullptr) {
  return cudaError_t(
      channel::call(Call::warpcampLaunch,
                    {Word(kernel), grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes,
                     Word(stream), Word(arguments), is_cooperative, Word(cluster)},
                    trace));
}

// The program reads the file, so that warpcamp opens none on its word.
bool read_file(const char* path, std::string& contents) {
  FILE* file = fopen(path, "rb");
  if (!file) return false;
  for (int byte; (byte = getc(file)) != EOF;) contents += char(byte);
  fclose(file);
  return true;
}

}  // namespace

EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                            cudaStream_t stream) {
  configurations[depth++ % MAX_NESTING] = {grid, block, shared_bytes, stream, Trace::here()};
  return 0;
}

EXPORT cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                              cudaStream_t* stream) {
  if (depth == 0) {
    return fail("a launch", cudaErrorMissingConfiguration, "a kernel is called without <<< >>>");
  }
  const Configuration& top = configurations[--depth % MAX_NESTING];
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *stream = top.stream;
  return cudaSuccess;
}

EXPORT cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  *kernel = function;
  return cudaSuccess;
}

EXPORT cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                      size_t shared_bytes, cudaStream_t stream) {
  const Trace& trace = configurations[depth % MAX_NESTING].trace;
  return launch(kernel, grid, block, arguments, shared_bytes, stream, false, trace);
}

EXPORT cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                    size_t shared_bytes, cudaStream_t stream) {
  return launch(kernel, grid, block, arguments, shared_bytes, stream, false);
}

EXPORT cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block,
                                               void** arguments, size_t shared_bytes,
                                               cudaStream_t stream) {
  return launch(kernel, grid, block, arguments, shared_bytes, stream, true);
}

EXPORT cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* how, const void* kernel,
                                       void** arguments) {
  REQUIRE(how, "the configuration is null");
  bool is_cooperative = false;
  const dim3* cluster = nullptr;
  for (unsigned index = 0; index < how->numAttrs; index++) {
    const cudaLaunchAttribute& attribute = how->attrs[index];
    if (attribute.id == cudaLaunchAttributeCooperative) is_cooperative = attribute.val.cooperative;
    if (attribute.id == cudaLaunchAttributeClusterDimension) {
      cluster = reinterpret_cast<const dim3*>(&attribute.val.clusterDim);
    }
  }
  return launch(kernel, how->gridDim, how->blockDim, arguments, how->dynamicSmemBytes, how->stream,
                is_cooperative, Trace::here(), cluster);
}

EXPORT cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  REQUIRE(attributes, "the result's pointer is null");
  // In the order of `CUfunction_attribute`.
  int values[10];
  TRY(forward(Call::warpcampFunctionAttributes, values, kernel));
  *attributes = {};
  attributes->maxThreadsPerBlock = values[0];
  attributes->sharedSizeBytes = values[1];
  attributes->numRegs = values[4];
  attributes->ptxVersion = values[5];
  attributes->binaryVersion = values[6];
  attributes->maxDynamicSharedSizeBytes = values[8];
  attributes->preferredShmemCarveout = values[9];
  return cudaSuccess;
}

EXPORT int cuModuleLoad(void* module, const char* path) {
  std::string image;
  if (!read_file(path, image)) return cudaErrorFileNotFound;
  return forward(Call::cuModuleLoadData, module, image.c_str());
}

EXPORT int cuLinkAddFile_v2(void* link, int kind, const char* path, unsigned count, void* options,
                            void* values) {
  std::string image;
  if (!read_file(path, image)) return cudaErrorFileNotFound;
  return forward(Call::cuLinkAddData_v2, link, kind, image.c_str(), image.size(), path, count,
                 options, values);
}

EXPORT int cuLinkComplete(void* link, char** image, size_t* bytes) {
  if (!image) return cudaErrorInvalidValue;
  TRY(forward(Call::warpcampLink, link));
  *image = reinterpret_cast<char*>(channel::request(Call::warpcampLinked, link));
  if (bytes) *bytes = strlen(*image) + 1;
  return cudaSuccess;
}

EXPORT int cuLibraryLoadFromFile(void* library, const char* path, void*, void*, unsigned, void*,
                                 void*, unsigned) {
  return cuModuleLoad(library, path);
}

EXPORT int cuFuncGetName(Word* name, const void* function) {
  if (!name) return cudaErrorInvalidValue;
  *name = channel::request(Call::warpcampKernelName, function);
  return *name ? cudaSuccess : cudaErrorInvalidValue;
}

EXPORT int cuKernelGetName(Word* name, const void* kernel) { return cuFuncGetName(name, kernel); }
