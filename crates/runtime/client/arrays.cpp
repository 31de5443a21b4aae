// Three-dimensional memory, CUDA arrays, textures and surfaces. An array is pitched memory.

#include <algorithm>

#include "runtime.h"

struct cudaArray {
  cudaPitchedPtr memory;
  cudaChannelFormatDesc format;
  cudaExtent extent;
  unsigned flags;
};

namespace {

// As the emulator's `Texture`.
struct Texture {
  const void* address;
  unsigned size[3], pitch, channels, channel_bytes, kind, address_modes[3];
  unsigned filters, has_normalised_coordinates, normalises_values;
  float border[4];
  unsigned padding;
};

constexpr size_t TEXTURE_ALIGNMENT = 512, PITCH_ALIGNMENT = 32;

size_t texel_bytes(const cudaChannelFormatDesc& format) {
  return (format.x + format.y + format.z + format.w) / 8;
}

bool is_valid(const cudaChannelFormatDesc& format) {
  const auto [x, y, z, w, kind] = format;
  const bool has_sizes = (x == 8 || x == 16 || x == 32) && (y == 0 || y == x);
  return has_sizes && z == w && (z == 0 || z == y) && kind <= cudaChannelFormatKindFloat;
}

size_t at_least_one(size_t size) { return std::max<size_t>(size, 1); }

char* at(const cudaPitchedPtr& memory, size_t x_bytes, size_t y, size_t z = 0) {
  return static_cast<char*>(memory.ptr) + (z * memory.ysize + y) * memory.pitch + x_bytes;
}

cudaError_t copy(const cudaMemcpy3DParms* how, cudaStream_t stream, bool is_async) {
  REQUIRE(how && !how->srcArray != !how->srcPtr.ptr && !how->dstArray != !how->dstPtr.ptr,
          "each side needs either an array or a pointer");
  // With an array, widths are in its elements.
  const cudaArray_t array = how->srcArray ? how->srcArray : how->dstArray;
  const size_t unit = array ? texel_bytes(array->format) : 1;
  const cudaPitchedPtr from = how->srcArray ? how->srcArray->memory : how->srcPtr;
  const cudaPitchedPtr to = how->dstArray ? how->dstArray->memory : how->dstPtr;
  const cudaPos source = how->srcPos, target = how->dstPos;
  return forward(Call::warpcampCopy3D,
                 at(to, target.x * (how->dstArray ? unit : 1), target.y, target.z), to.pitch,
                 to.ysize, at(from, source.x * (how->srcArray ? unit : 1), source.y, source.z),
                 from.pitch, from.ysize, how->extent.width * unit, how->extent.height,
                 how->extent.depth, how->kind, stream, is_async);
}

cudaMemcpy3DParms without_devices(const cudaMemcpy3DPeerParms& how) {
  return {how.srcArray, how.srcPos, how.srcPtr, how.dstArray,
          how.dstPos,   how.dstPtr, how.extent, cudaMemcpyDeviceToDevice};
}

cudaError_t describe(Texture& texture, const cudaResourceDesc* resource) {
  REQUIRE(resource, "the resource is null");
  cudaArray view = {};
  switch (const auto& given = resource->res; resource->resType) {
    case cudaResourceTypeArray:
      REQUIRE(given.array.array, "the array is null");
      view = *given.array.array;
      break;
    case cudaResourceTypeLinear:
      view = {{given.linear.devPtr}, given.linear.desc};
      view.extent.width = given.linear.sizeInBytes / at_least_one(texel_bytes(view.format));
      break;
    case cudaResourceTypePitch2D:
      view = {{given.pitch2D.devPtr, given.pitch2D.pitchInBytes}, given.pitch2D.desc};
      view.extent = {given.pitch2D.width, given.pitch2D.height};
      REQUIRE(view.memory.pitch % PITCH_ALIGNMENT == 0, "the pitch is not a multiple of 32 bytes");
      break;
    default:
      return fail("cudaCreateTextureObject", cudaErrorNotSupported, "a mipmapped array");
  }
  if (!is_valid(view.format)) {
    return fail("cudaCreateTextureObject", cudaErrorInvalidChannelDescriptor,
                "a texel must have 1, 2 or 4 equal channels of 8, 16 or 32 bits");
  }
  REQUIRE(size_t(view.memory.ptr) % TEXTURE_ALIGNMENT == 0, "the data is not aligned to 512 bytes");
  texture.address = view.memory.ptr;
  texture.size[0] = view.extent.width;
  texture.size[1] = at_least_one(view.extent.height);
  texture.size[2] = at_least_one(view.extent.depth);
  texture.pitch = view.memory.pitch;
  texture.channel_bytes = view.format.x / 8;
  texture.channels = texel_bytes(view.format) / texture.channel_bytes;
  texture.kind = view.format.f;
  return cudaSuccess;
}

}  // namespace

cudaPitchedPtr memory_of(cudaArray_const_t array) {
  return array ? array->memory : cudaPitchedPtr{};
}

EXPORT cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

EXPORT cudaError_t cudaMalloc3D(cudaPitchedPtr* memory, cudaExtent extent) {
  REQUIRE(memory, "the result's pointer is null");
  *memory = {nullptr, 0, extent.width, extent.height};
  return cudaMallocPitch(&memory->ptr, &memory->pitch, extent.width, extent.height * extent.depth);
}

EXPORT cudaError_t cudaMemset3DAsync(cudaPitchedPtr memory, int value, cudaExtent extent,
                                     cudaStream_t stream) {
  for (size_t z = 0; z < extent.depth; z++) {
    TRY(cudaMemset2DAsync(at(memory, 0, 0, z), memory.pitch, value, extent.width, extent.height,
                          stream));
  }
  return cudaSuccess;
}

EXPORT cudaError_t cudaMemset3D(cudaPitchedPtr memory, int value, cudaExtent extent) {
  return cudaMemset3DAsync(memory, value, extent, nullptr);
}

EXPORT cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* how) { return copy(how, nullptr, false); }

EXPORT cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* how, cudaStream_t stream) {
  return copy(how, stream, true);
}

// Addresses say which GPU each side is on.
EXPORT cudaError_t cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms* how, cudaStream_t stream) {
  const cudaMemcpy3DParms plain = without_devices(*how);
  return copy(&plain, stream, true);
}

EXPORT cudaError_t cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* how) {
  const cudaMemcpy3DParms plain = without_devices(*how);
  return copy(&plain, nullptr, false);
}

EXPORT cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* format,
                                     cudaExtent extent, unsigned flags) {
  REQUIRE(array && format && extent.width > 0, "a pointer is null, or the width is 0");
  if (flags & cudaArrayCubemap) {
    const bool has_faces = flags & cudaArrayLayered ? extent.depth % 6 == 0 : extent.depth == 6;
    REQUIRE(extent.width == extent.height && has_faces, "a cube has six square faces");
  }
  if (!is_valid(*format)) {
    return fail(__func__, cudaErrorInvalidChannelDescriptor,
                "a texel must have 1, 2 or 4 equal channels of 8, 16 or 32 bits");
  }
  cudaPitchedPtr memory;
  TRY(cudaMalloc3D(&memory, {extent.width * texel_bytes(*format), at_least_one(extent.height),
                             at_least_one(extent.depth)}));
  *array = new cudaArray{memory, *format, extent, flags};
  return cudaSuccess;
}

EXPORT cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* format,
                                   size_t width, size_t height, unsigned flags) {
  return cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}

// The record stays, so that a second free is reported like any other.
EXPORT cudaError_t cudaFreeArray(cudaArray_t array) {
  return array ? cudaFree(array->memory.ptr) : cudaSuccess;
}

EXPORT cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* format, cudaExtent* extent,
                                    unsigned* flags, cudaArray_t array) {
  REQUIRE(array, "the array is null");
  if (format) *format = array->format;
  if (extent) *extent = array->extent;
  if (flags) *flags = array->flags;
  return cudaSuccess;
}

EXPORT cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* format, cudaArray_const_t array) {
  return cudaArrayGetInfo(format, nullptr, nullptr, const_cast<cudaArray_t>(array));
}

EXPORT cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x_bytes, size_t y, const void* from,
                                       size_t pitch, size_t width, size_t height,
                                       cudaMemcpyKind kind) {
  REQUIRE(to && x_bytes + width <= to->memory.xsize, "the rows are wider than the array");
  return cudaMemcpy2D(at(to->memory, x_bytes, y), to->memory.pitch, from, pitch, width, height,
                      kind);
}

EXPORT cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x_bytes, size_t y,
                                            const void* from, size_t pitch, size_t width,
                                            size_t height, cudaMemcpyKind kind,
                                            cudaStream_t stream) {
  REQUIRE(to && x_bytes + width <= to->memory.xsize, "the rows are wider than the array");
  return cudaMemcpy2DAsync(at(to->memory, x_bytes, y), to->memory.pitch, from, pitch, width, height,
                           kind, stream);
}

EXPORT cudaError_t cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from,
                                         size_t x_bytes, size_t y, size_t width, size_t height,
                                         cudaMemcpyKind kind) {
  REQUIRE(from && x_bytes + width <= from->memory.xsize, "the rows are wider than the array");
  return cudaMemcpy2D(to, pitch, at(from->memory, x_bytes, y), from->memory.pitch, width, height,
                      kind);
}

EXPORT cudaError_t cudaMemcpy2DFromArrayAsync(void* to, size_t pitch, cudaArray_const_t from,
                                              size_t x_bytes, size_t y, size_t width, size_t height,
                                              cudaMemcpyKind kind, cudaStream_t stream) {
  REQUIRE(from && x_bytes + width <= from->memory.xsize, "the rows are wider than the array");
  return cudaMemcpy2DAsync(to, pitch, at(from->memory, x_bytes, y), from->memory.pitch, width,
                           height, kind, stream);
}

EXPORT cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y,
                                            cudaArray_const_t from, size_t x_bytes, size_t y,
                                            size_t width, size_t height, cudaMemcpyKind kind) {
  REQUIRE(from && x_bytes + width <= from->memory.xsize, "the rows are wider than the array");
  return cudaMemcpy2DToArray(to, to_x, to_y, at(from->memory, x_bytes, y), from->memory.pitch,
                             width, height, kind);
}

// These two see an array as its rows, end to end.
EXPORT cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x_bytes, size_t y, const void* from,
                                     size_t bytes, cudaMemcpyKind kind) {
  REQUIRE(to && x_bytes < to->memory.xsize, "the offset is outside the array");
  for (auto rest = static_cast<const char*>(from); bytes > 0; x_bytes = 0) {
    const size_t width = std::min(bytes, to->memory.xsize - x_bytes);
    const size_t rows = width == to->memory.xsize ? bytes / width : 1;
    TRY(cudaMemcpy2DToArray(to, x_bytes, y, rest, width, width, rows, kind));
    rest += rows * width;
    bytes -= rows * width;
    y += rows;
  }
  return cudaSuccess;
}

EXPORT cudaError_t cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t x_bytes, size_t y,
                                       size_t bytes, cudaMemcpyKind kind) {
  REQUIRE(from && x_bytes < from->memory.xsize, "the offset is outside the array");
  for (auto rest = static_cast<char*>(to); bytes > 0; x_bytes = 0) {
    const size_t width = std::min(bytes, from->memory.xsize - x_bytes);
    const size_t rows = width == from->memory.xsize ? bytes / width : 1;
    TRY(cudaMemcpy2DFromArray(rest, width, from, x_bytes, y, width, rows, kind));
    rest += rows * width;
    bytes -= rows * width;
    y += rows;
  }
  return cudaSuccess;
}

EXPORT cudaError_t cudaCreateTextureObject(cudaTextureObject_t* object,
                                           const cudaResourceDesc* resource,
                                           const cudaTextureDesc* how,
                                           const cudaResourceViewDesc* view) {
  REQUIRE(how, "the texture's description is null");
  if (view || how->sRGB) return fail(__func__, cudaErrorNotSupported, "a resource view, or sRGB");
  Texture texture = {};
  TRY(describe(texture, resource));
  const bool is_integer = texture.kind != cudaChannelFormatKindFloat;
  texture.normalises_values = how->readMode == cudaReadModeNormalizedFloat;
  if (texture.normalises_values && texture.channel_bytes == 4) {
    return fail(__func__, cudaErrorInvalidNormSetting, "only 8 and 16 bits can be normalised");
  }
  texture.filters = how->filterMode == cudaFilterModeLinear;
  if (texture.filters && is_integer && !texture.normalises_values &&
      resource->resType != cudaResourceTypeLinear) {
    return fail(__func__, cudaErrorInvalidFilterSetting, "only floats can be filtered");
  }
  texture.has_normalised_coordinates = how->normalizedCoords;
  std::copy_n(how->addressMode, 3, texture.address_modes);
  std::copy_n(how->borderColor, 4, texture.border);
  if (resource->resType == cudaResourceTypeArray &&
      resource->res.array.array->flags & cudaArrayCubemap) {
    if (how->seamlessCubemap) return fail(__func__, cudaErrorNotSupported, "a seamless cube map");
    std::fill_n(texture.address_modes, 3, cudaAddressModeClamp);
  }
  if (resource->resType == cudaResourceTypeLinear) std::fill_n(texture.border, 4, 0.0f);
  return forward(Call::warpcampTexture, object, &texture);
}

EXPORT cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* object,
                                           const cudaResourceDesc* resource) {
  REQUIRE(resource && resource->resType == cudaResourceTypeArray, "a surface needs an array");
  Texture texture = {};
  TRY(describe(texture, resource));
  return forward(Call::warpcampTexture, object, &texture);
}
