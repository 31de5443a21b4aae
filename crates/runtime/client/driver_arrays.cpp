// The driver's arrays, copies of rectangles, textures and surfaces, in terms of the runtime's.

#include <algorithm>

#include "runtime.h"

// It comes last, since its macros would rename calls in the protocol.
#include <cuda.h>

namespace {

// The runtime's own codes for bad arguments mean nothing to the driver.
CUresult result_of(cudaError_t error) {
  return CUresult(error > cudaErrorInitializationError && error < cudaErrorNoDevice
                      ? cudaErrorInvalidValue
                      : error);
}

struct Format {
  CUarray_format format;
  int bits;
  cudaChannelFormatKind kind;
};

constexpr Format FORMATS[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, 8, cudaChannelFormatKindUnsigned},
    {CU_AD_FORMAT_UNSIGNED_INT16, 16, cudaChannelFormatKindUnsigned},
    {CU_AD_FORMAT_UNSIGNED_INT32, 32, cudaChannelFormatKindUnsigned},
    {CU_AD_FORMAT_SIGNED_INT8, 8, cudaChannelFormatKindSigned},
    {CU_AD_FORMAT_SIGNED_INT16, 16, cudaChannelFormatKindSigned},
    {CU_AD_FORMAT_SIGNED_INT32, 32, cudaChannelFormatKindSigned},
    {CU_AD_FORMAT_HALF, 16, cudaChannelFormatKindFloat},
    {CU_AD_FORMAT_FLOAT, 32, cudaChannelFormatKindFloat},
};

// Any other format gets no channels, which the runtime refuses.
cudaChannelFormatDesc channels_of(CUarray_format format, unsigned count) {
  for (const auto& [known, bits, kind] : FORMATS) {
    if (known != format) continue;
    return {bits, count > 1 ? bits : 0, count > 2 ? bits : 0, count > 3 ? bits : 0, kind};
  }
  return {};
}

cudaArray_t as_runtimes(CUarray array) { return reinterpret_cast<cudaArray_t>(array); }

cudaResourceDesc resource_of(const CUDA_RESOURCE_DESC& given) {
  cudaResourceDesc resource = {cudaResourceType(given.resType)};
  if (given.resType == CU_RESOURCE_TYPE_LINEAR) {
    const auto& line = given.res.linear;
    resource.res.linear = {reinterpret_cast<void*>(line.devPtr),
                           channels_of(line.format, line.numChannels), line.sizeInBytes};
  } else if (given.resType == CU_RESOURCE_TYPE_PITCH2D) {
    const auto& plane = given.res.pitch2D;
    resource.res.pitch2D = {reinterpret_cast<void*>(plane.devPtr),
                            channels_of(plane.format, plane.numChannels), plane.width, plane.height,
                            plane.pitchInBytes};
  } else {
    resource.res.array.array = as_runtimes(given.res.array.hArray);
  }
  return resource;
}

// One end of a copy.
struct Side {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  CUarray array;
  size_t pitch, rows, x_bytes, y, z;

  cudaPitchedPtr memory() const {
    if (type == CU_MEMORYTYPE_ARRAY) return memory_of(as_runtimes(array));
    void* const start =
        type == CU_MEMORYTYPE_HOST ? const_cast<void*>(host) : reinterpret_cast<void*>(device);
    return {start, pitch, pitch, rows};
  }
};

CUresult copy(const Side& to, const Side& from, cudaExtent extent, CUstream stream, bool is_async) {
  cudaMemcpy3DParms how = {};
  how.srcPtr = from.memory();
  how.srcPos = {from.x_bytes, from.y, from.z};
  how.dstPtr = to.memory();
  how.dstPos = {to.x_bytes, to.y, to.z};
  how.extent = extent;
  how.kind = cudaMemcpyDefault;
  return result_of(is_async ? cudaMemcpy3DAsync(&how, stream) : cudaMemcpy3D(&how));
}

CUresult copy(const CUDA_MEMCPY2D* how, CUstream stream, bool is_async) {
  if (!how) return CUDA_ERROR_INVALID_VALUE;
  const Side to = {how->dstMemoryType, how->dstHost, how->dstDevice,   how->dstArray,
                   how->dstPitch,      how->Height,  how->dstXInBytes, how->dstY};
  const Side from = {how->srcMemoryType, how->srcHost, how->srcDevice,   how->srcArray,
                     how->srcPitch,      how->Height,  how->srcXInBytes, how->srcY};
  return copy(to, from, {how->WidthInBytes, how->Height, 1}, stream, is_async);
}

CUresult copy(const CUDA_MEMCPY3D* how, CUstream stream, bool is_async) {
  if (!how) return CUDA_ERROR_INVALID_VALUE;
  const Side to = {how->dstMemoryType, how->dstHost,  how->dstDevice,
                   how->dstArray,      how->dstPitch, how->dstHeight,
                   how->dstXInBytes,   how->dstY,     how->dstZ};
  const Side from = {how->srcMemoryType, how->srcHost,  how->srcDevice,
                     how->srcArray,      how->srcPitch, how->srcHeight,
                     how->srcXInBytes,   how->srcY,     how->srcZ};
  return copy(to, from, {how->WidthInBytes, how->Height, how->Depth}, stream, is_async);
}

}  // namespace

// The two interfaces number an array's flags alike.
EXPORT CUresult cuArray3DCreate_v2(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* how) {
  if (!how) return CUDA_ERROR_INVALID_VALUE;
  const cudaChannelFormatDesc format = channels_of(how->Format, how->NumChannels);
  return result_of(cudaMalloc3DArray(reinterpret_cast<cudaArray_t*>(array), &format,
                                     {how->Width, how->Height, how->Depth}, how->Flags));
}

EXPORT CUresult cuArrayCreate_v2(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* how) {
  if (!how) return CUDA_ERROR_INVALID_VALUE;
  const CUDA_ARRAY3D_DESCRIPTOR flat = {how->Width, how->Height, 0, how->Format, how->NumChannels};
  return cuArray3DCreate_v2(array, &flat);
}

EXPORT CUresult cuArrayDestroy(CUarray array) {
  return result_of(cudaFreeArray(as_runtimes(array)));
}

EXPORT CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D* how) { return copy(how, nullptr, false); }

EXPORT CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* how) { return cuMemcpy2D_v2(how); }

EXPORT CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* how, CUstream stream) {
  return copy(how, stream, true);
}

EXPORT CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D* how) { return copy(how, nullptr, false); }

EXPORT CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* how, CUstream stream) {
  return copy(how, stream, true);
}

EXPORT CUresult cuMemcpyHtoA_v2(CUarray to, size_t offset, const void* from, size_t bytes) {
  return result_of(cudaMemcpy2DToArray(as_runtimes(to), offset, 0, from, bytes, bytes, 1,
                                       cudaMemcpyHostToDevice));
}

EXPORT CUresult cuMemcpyAtoH_v2(void* to, CUarray from, size_t offset, size_t bytes) {
  return result_of(cudaMemcpy2DFromArray(to, bytes, as_runtimes(from), offset, 0, bytes, 1,
                                         cudaMemcpyDeviceToHost));
}

EXPORT CUresult cuTexObjectCreate(CUtexObject* object, const CUDA_RESOURCE_DESC* given,
                                  const CUDA_TEXTURE_DESC* how,
                                  const CUDA_RESOURCE_VIEW_DESC* view) {
  if (!given || !how) return CUDA_ERROR_INVALID_VALUE;
  const cudaResourceDesc resource = resource_of(*given);
  cudaChannelFormatDesc format = resource.res.linear.desc;
  if (resource.resType == cudaResourceTypeArray) {
    const cudaError_t error = cudaGetChannelDesc(&format, resource.res.array.array);
    if (error) return result_of(error);
  }
  cudaTextureDesc texture = {};
  for (int axis = 0; axis < 3; axis++) {
    texture.addressMode[axis] = cudaTextureAddressMode(how->addressMode[axis]);
  }
  std::copy_n(how->borderColor, 4, texture.borderColor);
  texture.filterMode = cudaTextureFilterMode(how->filterMode);
  texture.normalizedCoords = (how->flags & CU_TRSF_NORMALIZED_COORDINATES) != 0;
  texture.sRGB = (how->flags & CU_TRSF_SRGB) != 0;
  // The driver reads small integers as floats unless it is told not to.
  const bool is_small_integer = format.f != cudaChannelFormatKindFloat && format.x < 32;
  if (is_small_integer && !(how->flags & CU_TRSF_READ_AS_INTEGER)) {
    texture.readMode = cudaReadModeNormalizedFloat;
  }
  return result_of(cudaCreateTextureObject(object, &resource, &texture,
                                           reinterpret_cast<const cudaResourceViewDesc*>(view)));
}

EXPORT CUresult cuSurfObjectCreate(CUsurfObject* object, const CUDA_RESOURCE_DESC* given) {
  if (!given) return CUDA_ERROR_INVALID_VALUE;
  const cudaResourceDesc resource = resource_of(*given);
  return result_of(cudaCreateSurfaceObject(object, &resource));
}
