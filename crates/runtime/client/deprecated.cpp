// The driver's launches from before CUDA 4, for which a kernel's shape and arguments are set first.

#include <string.h>

#include <map>
#include <mutex>

#include "channel.h"

// It comes last, since its macros would rename calls in the protocol.
#include <cuda.h>

namespace {

constexpr size_t MAX_ARGUMENT_BYTES = 4096;

struct Settings {
  unsigned block[3], shared_bytes;
  size_t argument_bytes;
  char arguments[MAX_ARGUMENT_BYTES];
};

Settings& settings_of(CUfunction kernel) {
  static std::mutex lock;
  static std::map<CUfunction, Settings> all;
  const std::lock_guard<std::mutex> guard(lock);
  return all[kernel];
}

CUresult set_argument(CUfunction kernel, int offset, const void* value, size_t bytes) {
  if (!value || offset < 0 || offset + bytes > MAX_ARGUMENT_BYTES) return CUDA_ERROR_INVALID_VALUE;
  memcpy(settings_of(kernel).arguments + offset, value, bytes);
  return CUDA_SUCCESS;
}

CUresult launch(CUfunction kernel, int width, int height, CUstream stream) {
  Settings& how = settings_of(kernel);
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, how.arguments, CU_LAUNCH_PARAM_BUFFER_SIZE,
                   &how.argument_bytes, CU_LAUNCH_PARAM_END};
  return cuLaunchKernel(kernel, width, height, 1, how.block[0], how.block[1], how.block[2],
                        how.shared_bytes, stream, nullptr, extra);
}

}  // namespace

EXPORT CUresult cuFuncSetBlockShape(CUfunction kernel, int x, int y, int z) {
  unsigned* const block = settings_of(kernel).block;
  block[0] = x;
  block[1] = y;
  block[2] = z;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuFuncSetSharedSize(CUfunction kernel, unsigned bytes) {
  settings_of(kernel).shared_bytes = bytes;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuParamSetSize(CUfunction kernel, unsigned bytes) {
  if (bytes > MAX_ARGUMENT_BYTES) return CUDA_ERROR_INVALID_VALUE;
  settings_of(kernel).argument_bytes = bytes;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuParamSeti(CUfunction kernel, int offset, unsigned value) {
  return set_argument(kernel, offset, &value, sizeof value);
}

EXPORT CUresult cuParamSetf(CUfunction kernel, int offset, float value) {
  return set_argument(kernel, offset, &value, sizeof value);
}

EXPORT CUresult cuParamSetv(CUfunction kernel, int offset, void* value, unsigned bytes) {
  return set_argument(kernel, offset, value, bytes);
}

EXPORT CUresult cuLaunch(CUfunction kernel) { return launch(kernel, 1, 1, nullptr); }

EXPORT CUresult cuLaunchGrid(CUfunction kernel, int width, int height) {
  return launch(kernel, width, height, nullptr);
}

EXPORT CUresult cuLaunchGridAsync(CUfunction kernel, int width, int height, CUstream stream) {
  return launch(kernel, width, height, stream);
}
