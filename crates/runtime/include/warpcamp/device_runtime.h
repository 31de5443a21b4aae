// The device's side of dynamic parallelism on the emulator, in place of libcudadevrt. A launch goes
// into a queue, which src/work/children.rs empties when the parent has ended.
#pragma once
#pragma GCC system_header
#include <cuda_runtime.h>

// As in src/work/children.rs.
struct warpcamp_child {
  void* kernel;
  cudaStream_t stream;
  unsigned long long parent_block;
  unsigned sizes[7], is_launched;
  alignas(64) char parameters[448];
};

struct warpcamp_children {
  static constexpr unsigned CAPACITY = 1 << 15;
  unsigned count, streams;
  warpcamp_child children[CAPACITY];
};

__device__ warpcamp_children warpcamp_launches;

// CUDA's header ends by hiding these names behind empty macros.
#undef __cudaCDP2GetParameterBufferV2
#undef __cudaCDP2LaunchDeviceV2
#undef __cudaCDP2StreamCreateWithFlags
#undef __cudaCDP2StreamDestroy
#undef __cudaCDP2GetLastError
#undef __cudaCDP2PeekAtLastError
#undef __cudaCDP2GetErrorString
#undef __cudaCDP2Malloc
#undef __cudaCDP2Free
#undef __cudaCDP2MemcpyAsync
#undef __cudaCDP2Memcpy2DAsync
#undef __cudaCDP2Memcpy3DAsync
#undef __cudaCDP2MemsetAsync
#undef __cudaCDP2Memset2DAsync
#undef __cudaCDP2Memset3DAsync

#define WARPCAMP_DEVICE_CALL(result, name) extern "C" __device__ result __cudaCDP2##name

WARPCAMP_DEVICE_CALL(void*, GetParameterBufferV2)
(void* kernel, dim3 grid, dim3 block, unsigned shared_bytes) {
  const unsigned index = atomicAdd(&warpcamp_launches.count, 1);
  if (index >= warpcamp_children::CAPACITY) return nullptr;
  warpcamp_child& child = warpcamp_launches.children[index];
  child.kernel = kernel;
  child.parent_block = (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned sizes[] = {grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes};
  for (int at = 0; at < 7; at++) child.sizes[at] = sizes[at];
  return child.parameters;
}

WARPCAMP_DEVICE_CALL(cudaError_t, LaunchDeviceV2)(void* parameters, cudaStream_t stream) {
  if (!parameters) return cudaErrorLaunchPendingCountExceeded;
  char* const start = static_cast<char*>(parameters) - offsetof(warpcamp_child, parameters);
  warpcamp_child& child = *reinterpret_cast<warpcamp_child*>(start);
  child.stream = stream;
  child.is_launched = 1;
  return cudaSuccess;
}

WARPCAMP_DEVICE_CALL(cudaError_t, StreamCreateWithFlags)(cudaStream_t* stream, unsigned) {
  // The lowest handles have meanings of their own.
  *stream = cudaStream_t(16ull + atomicAdd(&warpcamp_launches.streams, 1));
  return cudaSuccess;
}

WARPCAMP_DEVICE_CALL(cudaError_t, StreamDestroy)(cudaStream_t) { return cudaSuccess; }

// A launch that is not valid ends the program with a finding, so none has failed so far.
WARPCAMP_DEVICE_CALL(cudaError_t, GetLastError)() { return cudaSuccess; }
WARPCAMP_DEVICE_CALL(cudaError_t, PeekAtLastError)() { return cudaSuccess; }

WARPCAMP_DEVICE_CALL(const char*, GetErrorString)(cudaError_t error) {
  return error ? "an error in device code" : "no error";
}

WARPCAMP_DEVICE_CALL(cudaError_t, Malloc)(void** pointer, size_t bytes) {
  *pointer = malloc(bytes);
  return *pointer || bytes == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
}

WARPCAMP_DEVICE_CALL(cudaError_t, Free)(void* pointer) {
  free(pointer);
  return cudaSuccess;
}

// Rows of bytes in slices, at one end of a copy.
struct warpcamp_rows {
  char* start;
  size_t pitch, rows_in_slice;

  __device__ char& at(size_t index, cudaExtent extent) const {
    const size_t row = index / extent.width;
    const size_t skipped_rows = row / extent.height * (rows_in_slice - extent.height);
    return start[(row + skipped_rows) * pitch + index % extent.width];
  }
};

// As on a GPU, a copy from device code is a kernel. With no source, it fills with `value`.
__global__ void device_runtime_copy(warpcamp_rows to, warpcamp_rows from, int value,
                                    cudaExtent extent) {
  const size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index >= extent.width * extent.height * extent.depth) return;
  to.at(index, extent) = from.start ? from.at(index, extent) : char(value);
}

static __device__ cudaError_t warpcamp_copy(warpcamp_rows to, warpcamp_rows from, int value,
                                            cudaExtent extent, cudaStream_t stream) {
  const size_t bytes = extent.width * extent.height * extent.depth;
  if (bytes > 0) {
    device_runtime_copy<<<(bytes + 255) / 256, 256, 0, stream>>>(to, from, value, extent);
  }
  return cudaSuccess;
}

static __device__ warpcamp_rows warpcamp_rows_at(cudaPitchedPtr memory, cudaPos place) {
  const size_t offset = (place.z * memory.ysize + place.y) * memory.pitch + place.x;
  return {static_cast<char*>(memory.ptr) + offset, memory.pitch, memory.ysize};
}

WARPCAMP_DEVICE_CALL(cudaError_t, Memcpy3DAsync)(const cudaMemcpy3DParms* how,
                                                 cudaStream_t stream) {
  if (how->kind != cudaMemcpyDeviceToDevice && how->kind != cudaMemcpyDefault) {
    return cudaErrorInvalidMemcpyDirection;
  }
  if (!how->srcPtr.ptr || !how->dstPtr.ptr) return cudaErrorInvalidValue;
  return warpcamp_copy(warpcamp_rows_at(how->dstPtr, how->dstPos),
                       warpcamp_rows_at(how->srcPtr, how->srcPos), 0, how->extent, stream);
}

WARPCAMP_DEVICE_CALL(cudaError_t, Memcpy2DAsync)
(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
 cudaMemcpyKind kind, cudaStream_t stream) {
  cudaMemcpy3DParms how = {};
  how.dstPtr = {to, to_pitch, width, height};
  how.srcPtr = {const_cast<void*>(from), from_pitch, width, height};
  how.extent = {width, height, 1};
  how.kind = kind;
  return __cudaCDP2Memcpy3DAsync(&how, stream);
}

WARPCAMP_DEVICE_CALL(cudaError_t, MemcpyAsync)
(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return __cudaCDP2Memcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

WARPCAMP_DEVICE_CALL(cudaError_t, Memset3DAsync)
(cudaPitchedPtr memory, int value, cudaExtent extent, cudaStream_t stream) {
  return warpcamp_copy(warpcamp_rows_at(memory, {}), {}, value, extent, stream);
}

WARPCAMP_DEVICE_CALL(cudaError_t, Memset2DAsync)
(void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  return __cudaCDP2Memset3DAsync({to, pitch, width, height}, value, {width, height, 1}, stream);
}

WARPCAMP_DEVICE_CALL(cudaError_t, MemsetAsync)
(void* to, int value, size_t bytes, cudaStream_t stream) {
  return __cudaCDP2Memset2DAsync(to, bytes, value, bytes, 1, stream);
}

#undef WARPCAMP_DEVICE_CALL
